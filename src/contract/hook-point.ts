import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkOptionNames } from '../base/option-names.js';

/** What an extension may answer besides `continue`, which every point takes. */
export type Decision = 'replace' | 'block' | 'allow' | 'deny';

/** How a `replace` answer changes the payload: it is the new one, it overwrites top-level fields, or by a rule. */
export type Fold<Payload> = 'whole' | 'patch' | FoldRule<Payload>['fold'];

// Declared as a method, so that a point with a typed rule still is a `HookPoint`.
interface FoldRule<Payload> {
  fold(this: void, payload: Payload, replacement: unknown): unknown;
}

/** A place where a host lets extensions in. It is data: one chain runs every point. */
export interface HookPoint<
  Schema extends StandardSchemaV1 = StandardSchemaV1,
  Taken extends Decision = Decision,
> {
  /** Checks what the host passes, and the payload after each change. Its output must be valid input. */
  readonly payload: Schema;
  /** A stricter check for the fields that an extension has changed. */
  readonly replacement?: StandardSchemaV1;
  /** Whether subscribers are asked, one after another. Without a chain they only observe. */
  readonly chain: boolean;
  /** The slot whose one owner has the last word, after the chain. */
  readonly slot?: string;
  /** In place of `slot`, where the slot depends on the payload. */
  slotOf?(this: void, payload: StandardSchemaV1.InferOutput<Schema>): string;
  /**
   * Whoever is asked here is a guard: no call passes while it is down, unless it is written to be optional, and it is
   * asked again if the payload changes after it.
   */
  readonly guard?: boolean;
  /** For a format that refuses by a field: whether a replaced payload does. That ends the chain, and `ok` is false. */
  veto?(this: void, payload: StandardSchemaV1.InferOutput<Schema>): boolean;
  /**
   * The guard point that a host passes before this one, and this payload as it has it.
   * @internal
   */
  readonly follows?: {
    readonly point: string;
    payload(this: void, payload: StandardSchemaV1.InferOutput<Schema>): unknown;
  };
  /** Whether subscribers and the slot's owner are told the final payload. */
  readonly observers: boolean;
  /** What it takes besides `continue`. With none it asks nobody, not even its slot's owner: it is only observed. */
  readonly decisions: readonly Taken[];
  /** The time for each extension asked, unless its subscription has its own. */
  readonly timeoutMs: number;
  /** Top-level fields that no extension may change. */
  readonly readOnly: readonly string[];
  /** How a replacement applies: `'whole'`, `'patch'`, or `(payload, replacement) => payload`. */
  readonly fold: Fold<StandardSchemaV1.InferOutput<Schema>>;
  /**
   * What is wrong with `after`, given what the host passed. Unlike `readOnly`, it counts only when the chain has
   * ended, and then fails the call even if the extension that broke it is optional.
   */
  invariant?(
    this: void,
    before: StandardSchemaV1.InferOutput<Schema>,
    after: StandardSchemaV1.InferOutput<Schema>,
  ): string | undefined;
  /** The host's own verdict on the payload that it passed. An `allow` or a `deny` overrides it. */
  verdict?(payload: StandardSchemaV1.InferOutput<Schema>): boolean;
}

export const hookPointFields = [
  'payload',
  'replacement',
  'chain',
  'slot',
  'slotOf',
  'guard',
  'veto',
  'follows',
  'observers',
  'decisions',
  'timeoutMs',
  'readOnly',
  'fold',
  'invariant',
  'verdict',
] as const;

/** A host's hook points, by name. */
export type HookPoints = Readonly<Record<string, HookPoint>>;

/** The payload as extensions and results have it. */
export type PayloadOf<Point extends HookPoint> = StandardSchemaV1.InferOutput<Point['payload']>;
/** The payload as a host may pass it, before defaults. */
export type PayloadInputOf<Point extends HookPoint> = StandardSchemaV1.InferInput<Point['payload']>;
export type DecisionOf<Point extends HookPoint> = Point['decisions'][number];
export type OutcomeOf<Point extends HookPoint> = 'continue' | Exclude<DecisionOf<Point>, 'replace'>;

export interface HookPointOptions<Schema extends StandardSchemaV1, Taken extends Decision> extends Partial<
  Omit<HookPoint<Schema, Taken>, 'payload' | 'readOnly'>
> {
  /** Checks what the host passes, and the payload after each change. Its output must be JSON, and valid input. */
  readonly payload: Schema;
  /** Top-level fields that no extension may change. */
  readonly readOnly?: readonly (keyof StandardSchemaV1.InferOutput<Schema> & string)[];
}

/**
 * Declares a hook point. Unless told otherwise it has a chain and observers but no slot, takes
 * `replace` and `block`, replaces the payload whole, and gives each extension 5 seconds.
 *
 * @example
 * const noteHooks = {
 *   'note.save': defineHookPoint({ payload: z.object({ id: z.string(), body: z.string() }), readOnly: ['id'] }),
 * };
 */
export function defineHookPoint<
  Schema extends StandardSchemaV1,
  const Taken extends Decision = 'replace' | 'block',
>(options: HookPointOptions<Schema, Taken>): HookPoint<Schema, NoInfer<Taken>> {
  checkOptionNames('defineHookPoint', options as Partial<HookPoint>, hookPointFields);
  return {
    ...options,
    chain: options.chain ?? true,
    observers: options.observers ?? true,
    decisions: options.decisions ?? (['replace', 'block'] as Taken[]),
    timeoutMs: options.timeoutMs ?? 5_000,
    readOnly: options.readOnly ?? [],
    fold: options.fold ?? 'whole',
  };
}
