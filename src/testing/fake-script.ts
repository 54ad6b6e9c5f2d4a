import type { BusEvent } from '../contract/bus-event.js';
import type { HookPoints, PayloadOf } from '../contract/hook-point.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import { checkOptionNames } from '../base/option-names.js';
import type { Progress } from '../contract/schemas/contributions.js';
import type { Chunk, ModelRequest } from '../contract/schemas/provider.js';
import type { TraceContext } from '../contract/trace-context.js';
import { shapes } from '../sdk/kinds/shapes.js';
import type { Tool } from '../sdk/kinds/tools.js';
import type { Answer, Awaitable } from '../sdk/types.js';
import type { FakeProcess } from './fake-process.js';

/** What a fake extension declares and does. Its manifest follows from it. */
export interface FakeScript<Hooks extends HookPoints = StandardHooks> {
  readonly name: string;
  readonly required?: boolean;
  /** The names of other fakes that it cannot start without. */
  readonly needs?: readonly string[];
  /** More fields for the manifest's `runtime`, such as `priority`, `stopFirst`, `replaces` or `capabilities`. */
  readonly runtime?: Readonly<Record<string, unknown>> & { readonly capabilities?: readonly string[] };
  /** A process that starts `frozen` shakes hands after its `thaw()`. One that `crashes` exits with code 1. */
  readonly starts?: 'normally' | 'frozen' | 'crashes';
  /** Nothing that the host does ends it, not even SIGKILL: only its `crash()`. */
  readonly unkillable?: boolean;

  readonly intercept?: {
    readonly [Name in keyof Hooks]?: (
      payload: PayloadOf<Hooks[Name]>,
      ctx: FakeContext,
    ) => Awaitable<Answer<Hooks[Name]> | void>;
  };
  readonly observe?: {
    readonly [Name in keyof Hooks]?: (payload: PayloadOf<Hooks[Name]>, ctx: FakeContext) => unknown;
  };
  /** By filter, such as `note.*`. */
  readonly events?: Readonly<Record<string, (event: BusEvent, ctx: FakeContext) => unknown>>;
  /** The version of its state's schema, and how to bring older values to it. */
  readonly state?: { readonly version: number; migrate?(values: Values, from: number): Awaitable<Values> };
  /** Models, by `<provider>/<model>`. The host offers each as `plugin/<name>/<provider>/<model>`. */
  readonly providers?: Readonly<Record<string, FakeProvider>>;
  readonly tools?: Readonly<Record<string, FakeTool>>;
  /** By kind and id: the fields of a descriptor, and a handler for each operation. */
  readonly contributes?: Readonly<Record<string, Readonly<Record<string, FakeContribution>>>>;
  /** Runs after the handshake. If it throws, the process crashes. */
  start?(ctx: FakeContext): unknown;
  /** Return `false` to fail a probe. */
  health?(): Awaitable<boolean | void>;
}

type Values = Record<string, unknown>;

export interface FakeTool extends Omit<Tool, 'run'> {
  run(args: Parameters<Tool['run']>[0], ctx: FakeContext): unknown;
}

// oxlint-disable-next-line no-explicit-any -- the host's kind has the types, and a script does not know it
type FakeHandler = (input: any, ctx: FakeContext) => unknown;
type FakeContribution = Readonly<Record<string, FakeHandler | {} | null>>;

export interface FakeProvider {
  stream(request: ModelRequest, ctx: FakeContext): AsyncIterable<Chunk> | Iterable<Chunk>;
}

export interface FakeContext {
  /** The process that runs the handler. */
  readonly process: FakeProcess;
  /** Aborts when the host gives up on the call, or the process ends. */
  readonly signal: AbortSignal;
  readonly scope: string | undefined;
  readonly meta: unknown;
  readonly callId: string | undefined;
  readonly traceContext: TraceContext | undefined;
  readonly recheck: boolean;
  progress(this: void, progress: Progress): void;
  /** Calls a method of one of the host's services, on behalf of the call being served. */
  callService(this: void, service: string, method: string, params?: unknown): Promise<unknown>;
}

/** A script with its hook points' types forgotten. */
export type AnyScript = Omit<FakeScript, 'intercept' | 'observe'> & {
  readonly [Kind in 'intercept' | 'observe']?: Readonly<
    Record<string, ((payload: unknown, ctx: FakeContext) => unknown) | undefined>
  >;
};

export function pointsOf({ intercept, observe }: AnyScript): string[] {
  return Object.keys({ ...intercept, ...observe });
}

/** The kinds that it contributes to. */
export function kindsOf(script: AnyScript): string[] {
  const standard = Object.keys(shapes).filter((kind) => kind in script);
  return [...standard, ...Object.keys(script.contributes ?? {})];
}

export function manifestOf(script: AnyScript): object {
  const { name, required, needs = [], runtime, providers, events, state } = script;
  const implied = [providers && 'providers', events && 'events.read', state && 'state'].filter(Boolean);
  const capabilityOf = (id: string) => ({ namespace: `plugin/${id}`, kind: 'fake', id, version: '1.0.0' });
  return {
    name,
    version: '1.0.0',
    provides: [capabilityOf(name)],
    requires: needs.map(capabilityOf),
    contributes: Object.fromEntries(kindsOf(script).map((kind) => [kind, '*'])),
    runtime: {
      command: 'pillion-fake-sidecar',
      required,
      intercepts: pointsOf(script),
      ...runtime,
      capabilities: [...new Set([...implied, ...(runtime?.capabilities ?? [])])],
    },
  };
}

export function checkScript(script: AnyScript): void {
  const fake = `The fake "${script.name}"`;
  checkOptionNames(fake, script, [
    'name',
    'required',
    'needs',
    'runtime',
    'starts',
    'unkillable',
    'intercept',
    'observe',
    'events',
    'state',
    'providers',
    'tools',
    'contributes',
    'start',
    'health',
  ]);
  checkOptionNames(`${fake}: state`, script.state, ['version', 'migrate']);
  for (const [name, provider] of Object.entries(script.providers ?? {}))
    checkOptionNames(`${fake}: providers["${name}"]`, provider, ['stream']);
}
