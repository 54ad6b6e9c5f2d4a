import { isRecord } from '../../src/base/json.js';
import type { Setup } from '../records.js';
import { callOf, Expression, memberOf } from './source.js';

/** The call that starts a host like the recorded one. */
export function startOf(setup: Setup): string {
  // The host's own tools are not the subject, and must not act a second time.
  const tools = setup.tools.map(({ name, readOnly }) => [
    name,
    { readOnly, run: new Expression("() => ''") },
  ]);
  return callOf('startTestHost', {
    extensions: entriesOf(setup),
    ...withoutEmpty(setup.options),
    tools: tools.length > 0 ? Object.fromEntries(tools) : undefined,
  });
}

/** Such as what is left of an option that held only code. */
function withoutEmpty(options: object): object {
  const isEmpty = (value: unknown): boolean => isRecord(value) && Object.values(value).every(isEmpty);
  return Object.fromEntries(Object.entries(options).filter(([, value]) => !isEmpty(value)));
}

/** A variable that was redacted comes from the test's own environment. */
export function entriesOf({ extensions }: Setup): unknown[] {
  const restore = (value: unknown, name: string, holder: string): unknown => {
    if (holder === 'env' && String(value).includes('[redacted'))
      return new Expression(`${memberOf('process.env', name)} ?? ''`);
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, it]) => [key, restore(it, key, name)]));
  };
  return extensions.map((entry) => restore(entry, '', ''));
}

/** For a trace that does not say where its extensions are. */
export function guessSetup(ids: Iterable<string>): Setup {
  return {
    extensions: [...new Set(ids)].map((id) => ({ path: `./${id}` })),
    options: {},
    tools: [],
    code: [],
  };
}
