/** One thing that a test does, at its place in the trace. Places are `seq`s, or lie between two. */
export interface Step {
  readonly began: number;
  /** Present if `code` is an expression to await. */
  readonly ended?: number;
  /** Absent for what cannot be repeated, and is only told. */
  readonly code?: string;
  /** A matcher for what `code` gives, as in `toBe(1)`. */
  readonly check?: string;
  readonly note?: string;
  /** What a person has to supply for it. */
  readonly gap?: string;
  /** What went wrong here in the trace. The code expects that it does not. */
  readonly bug?: string;
}

export const firstLineOf = (text: string): string => text.split('\n', 1)[0] ?? '';
