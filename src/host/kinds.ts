import type { Kinds } from '../contract/kind.js';
import type { HostedKind } from '../generations/contributions.js';
import { invalidOptions } from '../base/options.js';
import { suggest } from '../base/suggest.js';
import { validate } from '../base/validate.js';

/** Gives each kind the host's options for it, checked by the kind's own schema. */
export function hostKinds(kinds: Kinds, given: Readonly<Record<string, unknown>> = {}): HostedKind[] {
  const refuse = (problem: string) => invalidOptions(`createHost: ${problem}`);
  if (Object.hasOwn(kinds, 'models'))
    throw refuse("options.kinds.models: the name is taken by list('models').");
  const stray = Object.keys(given).find((name) => !Object.hasOwn(kinds, name));
  if (stray !== undefined)
    throw refuse(`options.contributions: there is no kind "${stray}". ${suggest(stray, Object.keys(kinds))}`);

  return Object.entries(kinds).map(([name, kind]) => {
    const { operations, defaultOperation, lifecycle } = kind;
    const named = Object.keys(operations).length === 0 ? [] : [defaultOperation];
    const lacking = [...named, ...(lifecycle ? [lifecycle.start, lifecycle.stop] : [])].findIndex(
      (operation) => !Object.hasOwn(operations, operation),
    );
    if (lacking >= 0) {
      const field = lacking < named.length ? 'defaultOperation' : 'lifecycle';
      throw refuse(
        `options.kinds.${name}.${field}: must name operations of the kind. Declare it with defineKind.`,
      );
    }

    const root = `options.contributions.${name}`;
    if (!kind.options && given[name] !== undefined) throw refuse(`${root}: this kind takes no options.`);
    const checked = kind.options ? validate(kind.options, given[name] ?? {}, root) : { value: {} };
    if (checked instanceof Promise)
      throw refuse(`options.kinds.${name}.options: must not be asynchronous, or throw.`);
    if (checked.problem !== undefined) throw refuse(checked.problem);
    return { name, noun: kind.noun ?? `${name} contribution`, kind, options: checked.value };
  });
}
