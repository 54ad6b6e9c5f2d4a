import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { InterceptResult, InvokeOptions } from './calls.js';
import { checkOptionNames } from '../base/option-names.js';
import type { HookPoints } from './hook-point.js';

type Input<Schema extends StandardSchemaV1> = StandardSchemaV1.InferInput<Schema>;
type Output<Schema extends StandardSchemaV1> = StandardSchemaV1.InferOutput<Schema>;

/** Something that a host may ask of a contribution. */
export interface Operation {
  /** Checks what the host passes, before any extension sees it. */
  readonly input: StandardSchemaV1;
  /** Checks the answer, or each item of a stream. For a stream it must not be asynchronous. */
  readonly output: StandardSchemaV1;
  /** It answers with a stream of items. */
  readonly streams?: boolean;
  /**
   * The time for the answer, or the longest silence of a stream, which without it has the host's `streamIdleMs`.
   * Default: 30 s.
   */
  readonly timeoutMs?: number;
  /** A contribution may come without a handler for it. */
  readonly optional?: boolean;
  /** The descriptor's field that holds a JSON Schema, which the input must fit as well. */
  readonly schemaField?: string;
}

export type Operations = Readonly<Record<string, Operation>>;

/** A contribution as `list` gives it: its descriptor, and whose it is. */
export type Contribution<Descriptor = unknown> = Readonly<Descriptor> & {
  readonly id: string;
  /** The id of the extension that contributes it. */
  readonly extension: string;
  /** Those that it has a handler for. */
  readonly operations: readonly string[];
};

/** Who gets a name. Unless a rule says otherwise, the first in the host's order of extensions. Every function is pure. */
export interface ConflictRule<Descriptor = unknown, Options = unknown> {
  /** Names that come out alike are one name, for ids, aliases and lookups. */
  normalize?(this: void, name: string): string;
  /** Further names. One that is taken is left out, and the contribution stays. Any id beats any alias. */
  aliases?(this: void, contribution: Contribution<Descriptor>): readonly string[] | undefined;
  /** Names that are the host's own. */
  reserved?(this: void, options: Options): readonly string[] | undefined;
  /** Why `later` cannot stand beside `earlier`, whose id is another, as in `its path overlaps`. */
  overlap?(
    this: void,
    later: Contribution<Descriptor>,
    earlier: Contribution<Descriptor>,
  ): string | undefined;
  /** Several extensions may use one id, which then names the first. `<extension>/<id>` names each. */
  readonly shared?: boolean;
  /** Only one contribution is in force. */
  readonly exclusive?: boolean;
  /** For an exclusive kind, the host's choice: a contribution's id or its extension's, or `false` for none. */
  choice?(this: void, options: Options): string | false | undefined;
  /** The owner of the slot `<slot>:<id>` gets that id before all others, and even if it is reserved. */
  readonly slot?: string;
}

/** One `invoke`, as its kind sees it. All that it does is on one generation, in the caller's scope and under its signal. */
export interface Invocation<Descriptor = unknown, Options = unknown> {
  readonly contribution: Contribution<Descriptor>;
  readonly operation: string;
  /** It has passed the operation's schemas. */
  readonly input: unknown;
  /** The host's options for the kind. */
  readonly options: Options;
  /** What the caller passed to `invoke`. */
  readonly callOptions: InvokeOptions;
  readonly scope: string | undefined;
  readonly meta: unknown;
  /** Runs a hook point's chain. Await each before the next: a call does one thing at a time. */
  intercept(
    this: void,
    point: string,
    payload: unknown,
  ): Promise<InterceptResult & { readonly isReplaced: boolean }>;
  /** Rejects with `INVALID_PAYLOAD`, or gives the input as the extension would get it, frozen. */
  check(this: void, input: unknown): Promise<unknown>;
  /** Calls the extension, and checks its answer. An input that has not been checked is checked first. */
  proceed(this: void, input: unknown): Promise<unknown>;
  /** From now on, keeps the values with secret-looking names in this JSON out of all that is shown of the extension. */
  conceal(this: void, json: unknown): void;
  /** Makes the extension's text fit for a person: whole, but for its known secrets, and with no escape that acts. */
  show(this: void, text: string): string;
}

/** Something that a contribution may ask of the host, as long as it is in force or its lifecycle has yet to stop. */
export interface Callback<Descriptor = unknown, Options = unknown> {
  readonly input: StandardSchemaV1;
  answer(this: void, input: unknown, context: CallbackContext<Descriptor, Options>): unknown;
  /** Inputs with one key are answered once, across restarts and reloads too, unless that answer fails. */
  keyOf?(this: void, input: unknown): string | undefined;
  /** A contribution's inputs are answered one at a time, as they came, across restarts and reloads too. */
  readonly inOrder?: boolean;
  /** A replaced sidecar may still call it, for a call that it is finishing. */
  readonly outlastsCutover?: boolean;
}

export interface CallbackContext<Descriptor = unknown, Options = unknown> {
  readonly contribution: Contribution<Descriptor>;
  /** The host's options for the kind. */
  readonly options: Options;
  /** Inherited from the call that the extension is serving. */
  readonly scope: string | undefined;
  readonly host: { invoke(kind: string, id: string, input: unknown, options?: InvokeOptions): unknown };
  /** The text as a person would be shown it: without the extension's known secrets. */
  show(this: void, text: string): string;
}

/** A family of things that extensions add to a host. It is data: one registry serves every kind. */
export interface Kind<
  Descriptor extends StandardSchemaV1 = StandardSchemaV1,
  Ops extends Operations = Operations,
  Default extends string = string,
  Options extends StandardSchemaV1 = StandardSchemaV1,
> {
  /** What messages call one of them, such as `tool`. */
  readonly noun?: string;
  /** Checks what an extension says of a contribution. It must give an object. */
  readonly descriptor: Descriptor;
  /** The descriptor's field that the id is copied to, so that the schema checks it too. */
  readonly idField?: string;
  /** What a host may ask of a contribution, by name. Default: none, for a kind that is only listed. */
  readonly operations: Ops;
  /** What `invoke` runs when it is given no `operation`. Default: the first. */
  readonly defaultOperation: Default;
  /** Checks the host's `contributions.<kind>` option, which is `{}` when left out. */
  readonly options?: Options;
  /** Which contributions cannot stand together. Default: those with one id. */
  readonly conflicts?: ConflictRule<Output<Descriptor>, Output<Options>>;
  /** False keeps a contribution from being listed or invoked, and from taking a name. */
  offers?(this: void, contribution: Contribution<Output<Descriptor>>, options: Output<Options>): boolean;
  /** The names to try for what `invoke` was given, in order. Default: that alone. */
  lookup?(this: void, asked: string): Iterable<string>;
  /** Throws to refuse an `invoke`, streaming or not, before any extension hears of it. */
  authorize?(this: void, invocation: Invocation<Output<Descriptor>, Output<Options>>): void;
  /** Stands around every `invoke` that does not stream, and calls `proceed` at most once. */
  around?(this: void, invocation: Invocation<Output<Descriptor>, Output<Options>>): Promise<unknown>;
  /** Its invokes are tool calls, which pass the tool points and the host's `permit`. */
  readonly isTool?: boolean;
  /** The hook points that `around` may run. A call waits out a restart or a handover of their extensions too. */
  passes?(this: void, options: Output<Options>, hooks: HookPoints): readonly string[];
  /** What a contribution may ask of the host, by name. */
  readonly callbacks?: Readonly<Record<string, Callback<Output<Descriptor>, Output<Options>>>>;
  /** Operations that the host runs by itself: `start` in order after a cutover or a restart, `stop` in reverse. */
  readonly lifecycle?: {
    /** The name of the one that starts a contribution. */
    readonly start: string;
    /** The name of the one that stops it. */
    readonly stop: string;
    /** The input of both. Default: `{}`. */
    input?(this: void, contribution: Contribution<Output<Descriptor>>, options: Output<Options>): unknown;
  };
}

/** A host's kinds, by name. */
export type Kinds = Readonly<Record<string, Kind>>;

export type ContributionOf<K extends Kind> = Contribution<Output<K['descriptor']>>;
/** A descriptor as an extension writes it, before defaults. */
export type DescriptorInputOf<K extends Kind> = Input<K['descriptor']>;
export type KindOptionsOf<K extends Kind> = Input<NonNullable<K['options']>>;

/**
 * Declares a kind of contribution. Unless told otherwise, its first operation is the default one, and the first
 * extension to take an id keeps it.
 *
 * @example
 * const exporters = defineKind({
 *   descriptor: z.object({ label: z.string() }),
 *   operations: { run: { input: z.object({ markdown: z.string() }), output: z.string() } },
 * });
 */
export function defineKind<
  Descriptor extends StandardSchemaV1,
  const Ops extends Operations = Record<never, never>,
  Default extends keyof Ops & string = keyof Ops & string,
  Options extends StandardSchemaV1 = StandardSchemaV1<Record<string, never>>,
>(
  kind: Omit<Kind<Descriptor, Ops, Default, Options>, 'operations' | 'defaultOperation'> & {
    /** A kind that is only listed has none. */
    readonly operations?: Ops;
    readonly defaultOperation?: Default;
  },
): Kind<Descriptor, Ops, Default, Options> {
  checkKindOptions(kind as Kind);
  const { operations = {} as Ops, defaultOperation = Object.keys(operations)[0] as Default } = kind;
  return { ...kind, operations, defaultOperation };
}

function checkKindOptions(kind: Kind): void {
  checkOptionNames('defineKind', kind, [
    'noun',
    'descriptor',
    'idField',
    'operations',
    'defaultOperation',
    'options',
    'conflicts',
    'offers',
    'lookup',
    'authorize',
    'around',
    'isTool',
    'passes',
    'callbacks',
    'lifecycle',
  ]);
  checkOptionNames('defineKind: conflicts', kind.conflicts, [
    'normalize',
    'aliases',
    'reserved',
    'overlap',
    'shared',
    'exclusive',
    'choice',
    'slot',
  ]);
  checkOptionNames('defineKind: lifecycle', kind.lifecycle, ['start', 'stop', 'input']);
  for (const [name, operation] of Object.entries(kind.operations ?? {}))
    checkOptionNames(`defineKind: operations.${name}`, operation, [
      'input',
      'output',
      'streams',
      'timeoutMs',
      'optional',
      'schemaField',
    ]);
  for (const [name, callback] of Object.entries(kind.callbacks ?? {}))
    checkOptionNames(`defineKind: callbacks.${name}`, callback, [
      'input',
      'answer',
      'keyOf',
      'inOrder',
      'outlastsCutover',
    ]);
}
