import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { filter, firstValueFrom, ReplaySubject } from 'rxjs';
import { onTestFinished } from 'vitest';
import type { HookPoints, StandardHooks } from '../../src/entries/contract.js';
import { createHost, type HostEvent, type HostOptions, type PillionError } from '../../src/entries/index.js';
import { scratch, type TestExtension } from './extensions.js';

type Listed = TestExtension | HostOptions['extensions'][number];
type Options<Hooks extends HookPoints> = Omit<HostOptions<Hooks>, 'extensions'>;

/**
 * A host with a temporary home, which is stopped after the test. Its grace is long, so that on a busy
 * machine a healthy optional extension is never late; a test of the grace sets its own.
 */
export function testHost<Hooks extends HookPoints = StandardHooks>(
  listed: Listed[],
  options: Options<Hooks> = {},
) {
  const extensions = listed.map((item) => (typeof item === 'object' && 'edit' in item ? item.path : item));
  const timeouts = { graceMs: 30_000, ...options.timeouts };
  const host = createHost<Hooks>({ home: join(scratch(), 'home'), ...options, timeouts, extensions });
  onTestFinished(() => host.stop());

  const events: HostEvent[] = [];
  const all$ = new ReplaySubject<HostEvent>();
  host.events$.subscribe((event) => events.push(event));
  host.events$.subscribe(all$);

  type Of<Type> = Extract<HostEvent, { type: Type }>;
  const matching = <Type>(type: Type, test: (event: Of<Type>) => unknown) =>
    filter((event: HostEvent): event is Of<Type> => event.type === type && !!test(event as Of<Type>));
  return {
    host,
    events,
    /** The first such event, past or future. */
    seen: <Type extends HostEvent['type']>(type: Type, test: (event: Of<Type>) => unknown = () => true) =>
      firstValueFrom(all$.pipe(matching(type, test))),
    /** The first such event from now on. */
    next: <Type extends HostEvent['type']>(type: Type, test: (event: Of<Type>) => unknown = () => true) =>
      firstValueFrom(host.events$.pipe(matching(type, test))),
    /** One extension's entry in the snapshot. */
    status: (id: string) => host.snapshot().extensions.find((extension) => extension.id === id)!,
    /** Every pid that any sidecar has had so far. */
    pids: () => [
      ...new Set(events.flatMap((event) => (event.type === 'sidecar.state' && event.pid ? [event.pid] : []))),
    ],
  };
}

export async function startedHost<Hooks extends HookPoints = StandardHooks>(
  listed: Listed[],
  options: Options<Hooks> = {},
) {
  const made = testHost(listed, options);
  return { ...made, report: await made.host.start() };
}

/** A zombie that nobody has reaped yet is not running. */
export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || stateLetterOf(pid) !== 'Z';
  } catch {
    return false;
  }
}

/** Returns once the process has really stopped. Until then a SIGTERM would overtake the SIGSTOP, and end it. */
export function freeze(pid: number) {
  process.kill(pid, 'SIGSTOP');
  const deadline = Date.now() + 10_000;
  while (isRunning(pid) && stateLetterOf(pid) !== 'T')
    if (Date.now() > deadline) throw new Error(`process ${pid} does not stop`);
}

function stateLetterOf(pid: number) {
  return process.platform === 'linux'
    ? /\) (\w) /.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))?.[1]
    : spawnSync('ps', ['-o', 'state=', '-p', String(pid)], { encoding: 'utf8' }).stdout[0];
}

/** What a promise rejects with. It throws if the promise resolves. */
export async function rejection(promise: Promise<unknown>): Promise<PillionError> {
  const outcome = await promise.then(
    (value) => ({ value }),
    (error: PillionError) => ({ error }),
  );
  if ('error' in outcome) return outcome.error;
  throw new Error(`expected a rejection, and got ${JSON.stringify(outcome.value)}`);
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
