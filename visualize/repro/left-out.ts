// The calls that a test cannot make as they were made.
import type { RecordedCall } from '../call-records.js';
import { recordsOf, type Stretch } from './stretch.js';

const HOST = '(host)';
/** In JSON, what a recorder leaves in place of a secret, or of what was too long. */
const MARK =
  /\[redacted|"…":|"… (?:\d+ |a \w+ of \d|nested too|not JSON|unreadable)|… cut from \d+ characters"/;

export const isAltered = (value: unknown): boolean => MARK.test(JSON.stringify(value) ?? '');

/** The host's own tool or model has had the call, and a test has neither. */
export const ranInHost = ({ method, extension = HOST, outcome, parts }: RecordedCall): boolean =>
  extension === HOST &&
  (method === 'stream' ? outcome === 'completed' : parts.some(({ type }) => type === 'run'));

/** Why a call would go another way in a test, though nothing is wrong. It might then do what it did not, or was kept from. */
export function whyUnlike(call: RecordedCall): string | undefined {
  const { method, outcome, by, input, parts } = call;
  if (isAltered(input)) return 'a part of its input was redacted or cut';
  if (parts.some(({ type, name }) => type === 'service' && name.endsWith('.ask')))
    return 'a question was answered within it';
  if (method === 'invoke' && outcome === 'blocked' && by === undefined) return 'the host refused it';
  if (ranInHost(call) && (method === 'stream' || outcome === 'blocked'))
    return "it needs the host's own code";
  return undefined;
}

/** A name that a model has made up is no bug. One that was on offer, and has gone, may be. */
export function isMadeUp({ error, kind, name }: RecordedCall, stretch: Stretch): boolean {
  if (error?.code !== 'UNKNOWN_CONTRIBUTION') return false;
  return ![...stretch.before.generations, ...recordsOf(stretch, 'offer')].some(({ offer }) =>
    offer?.contributions.some((it) => it.kind === kind && it.id === name),
  );
}
