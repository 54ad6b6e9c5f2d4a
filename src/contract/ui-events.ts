import type { FormField, QuestionKind, SurfaceKind, SurfacePayload } from './schemas/ui.js';

/** What an extension shows. Its text is free of secrets and terminal escapes, but it is not HTML. */
export type Surface<Kind extends SurfaceKind = SurfaceKind> = {
  [K in Kind]: {
    /** `<extension>:<surfaceId>` */
    readonly key: string;
    readonly extension: string;
    readonly surfaceId: string;
    readonly kind: K;
    readonly payload: SurfacePayload<K>;
    /** Without one, it is for every scope. */
    readonly scope?: string;
    /** The one that was active when the host accepted it. */
    readonly generation?: number;
  };
}[Kind];

export interface Question {
  /** Unique within a host. */
  readonly id: string;
  readonly extension: string;
  readonly surfaceId: string;
  readonly kind: QuestionKind;
  readonly title?: string;
  readonly message?: string;
  /** Never empty. */
  readonly fields: readonly FormField[];
}

/** By field key: a boolean for `confirm`, a list of options for `multiselect`, and else a string. */
export type FieldValues = Readonly<Record<string, unknown>>;

/** Plain JSON. The union is open: ignore a `type` that you do not know. */
export type UiEvent =
  /** Forget what is shown: all that is current follows. */
  | { readonly type: 'ui.reset'; readonly hostId: string }
  | ({ readonly type: 'ui.publish' } & Surface)
  | {
      readonly type: 'ui.remove';
      readonly key: string;
      readonly scope?: string;
      readonly generation?: number;
    }
  | { readonly type: 'ui.question.opened'; readonly question: Question; readonly scope?: string }
  | {
      readonly type: 'ui.question.closed';
      readonly id: string;
      /** `withdrawn`: whoever asked no longer waits for the answer. */
      readonly outcome: 'answered' | 'cancelled' | 'withdrawn';
      readonly scope?: string;
    };
