/** Something that has happened, as the host or an extension published it. */
export interface BusEvent<Payload = unknown> {
  readonly kind: string;
  /** Any JSON. */
  readonly payload: Payload;
  /** Counts the events of one host, from 1. */
  readonly seq: number;
  /** Milliseconds since 1970. */
  readonly at: number;
  /** The one that was active. 0 before the host's start. */
  readonly generation: number;
  /** Who published it, unless the host did. It comes from the connection, so it cannot be forged. */
  readonly extension?: string;
  readonly scope?: string;
}

export type EventHeader = Omit<BusEvent, 'payload'>;

const KIND = /^(?=.*\S)[^\p{Cc}]{1,256}$/u;
export const KIND_RULE = 'expected 1 to 256 characters, not all blank, with no control character';

export function isEventKind(kind: unknown): kind is string {
  return typeof kind === 'string' && KIND.test(kind);
}

/** A pattern is a kind, the start of one followed by `*`, or `*` alone. */
export function matchesKind(pattern: string, kind: string): boolean {
  return pattern.endsWith('*') ? kind.startsWith(pattern.slice(0, -1)) : pattern === kind;
}
