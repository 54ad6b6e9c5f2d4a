import type { CallPart, RecordedCall } from '../../call-records.js';

/** What the list shows and filters by. */
export interface Gist {
  /** The outcome, or what is more worth knowing of a call that was completed. */
  readonly word: string;
  readonly isChanged: boolean;
  readonly hasSkips: boolean;
  /** All that had a part in it. */
  readonly extensions: readonly string[];
  /** What a search looks through. */
  readonly text: string;
}

const gists = new WeakMap<RecordedCall, Gist>();

export function gistOf(call: RecordedCall): Gist {
  const known = gists.get(call);
  if (known) return known;
  const { name, kind, scope, callId, outcome, isError, reason, error, parts } = call;
  const isChanged = parts.some(({ decision }) => decision === 'replace');
  const hasSkips = parts.some((part) => wordOf(part, call) === 'skipped');
  const extensions = [...new Set([call, ...parts].flatMap(({ extension }) => extension ?? []))];
  const completed = isError ? 'error' : isChanged ? 'changed' : outcome;
  const word = outcome === 'completed' ? completed : outcome;
  const text = [name, kind, scope, callId, reason, error?.code, error?.message, ...extensions].join('\n');
  const gist = { word, isChanged, hasSkips, extensions, text };
  gists.set(call, gist);
  return gist;
}

export const outcomeFilters: Record<string, (call: RecordedCall) => boolean> = {
  Completed: ({ outcome, isError }) => outcome === 'completed' && !isError,
  Changed: (call) => gistOf(call).isChanged,
  Blocked: ({ outcome }) => outcome === 'blocked',
  Failed: ({ outcome, isError }) => outcome === 'failed' || !!isError,
  Cancelled: ({ outcome }) => outcome === 'cancelled',
  'With a hook skipped': (call) => gistOf(call).hasSkips,
  'With a payload': ({ input }) => input !== undefined,
};

/** How a part ended, if there is more to say than that it did. */
export function wordOf(part: CallPart, call: RecordedCall): string | undefined {
  const { type, error, decision } = part;
  if (error?.code === 'ABORTED') return 'cancelled';
  if (error) return type === 'hook' && !isCallsError(part, call) ? 'skipped' : 'failed';
  if (type === 'run') return call.isError ? 'error' : undefined;
  return type === 'round' ? undefined : decision;
}

export const isCallsError = ({ error }: CallPart, call: RecordedCall) =>
  !!error && error.code === call.error?.code && error.extension === call.error.extension;

export interface Row {
  readonly part: CallPart;
  readonly depth: number;
  /** Of a hook that replaced the payload, if that was captured. */
  readonly change?: { readonly before: unknown; readonly after: unknown };
}

/** The parts as a tree. A round that asked nobody is left out, and so is an intercept's first, which is the call itself. */
export function rowsOf({ method, parts }: RecordedCall): Row[] {
  const first = method === 'intercept' ? parts.findIndex(({ type }) => type === 'round') : -1;
  function within(parent: number | undefined, depth: number): Row[] {
    let payload = parent === undefined ? undefined : parts[parent]?.input;
    return parts.flatMap((part, index) => {
      if (part.parent !== parent) return [];
      if (index === first) return within(index, depth);
      const inner = within(index, depth + 1);
      if (part.type === 'round' && inner.length === 0) return [];
      const change = part.output === undefined ? undefined : { before: payload, after: part.output };
      payload = part.output ?? payload;
      return [{ part, depth, ...(change && { change }) }, ...inner];
    });
  }
  return within(undefined, 0);
}
