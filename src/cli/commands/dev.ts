import { once } from 'node:events';
import { relative, resolve, sep } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { watch } from 'chokidar';
import { inspect } from '../../../visualize/inspect.js';
import { PillionError } from '../../base/errors.js';
import { exitCodes, interruption, usageError, type Invocation } from '../command.js';
import { Debugging } from '../debug/debugging.js';
import { DevConsole } from '../dev-console.js';
import { checkTyped, parsePort } from '../inputs.js';
import {
  localHost,
  tellDiagnostics,
  tellLifecycle,
  triedOut,
  type HostFlags,
  type LocalHost,
} from '../local-host.js';
import { callOnce } from '../one-call.js';
import { terminalUi } from '../questions.js';
import { runSettingsFrom } from '../run-flags.js';
import { tell, tellError } from '../terminal.js';

interface Flags extends HostFlags {
  readonly inspect: boolean;
  readonly port?: string;
  readonly debug?: boolean;
  readonly debugPort?: string;
}

/** For the rest of a save that takes several steps. */
const SETTLE_MS = 100;

export async function run(invocation: Invocation<Flags>): Promise<number> {
  const { flags, signal } = invocation;
  const port = parsePort(flags.debugPort, '--debug-port');
  if (!flags.debug && port === undefined) return develop(invocation);
  const { sandbox, activation } = runSettingsFrom(flags);
  if (sandbox)
    throw usageError('A debugger cannot reach into a sandbox.', 'Leave out either --debug or the sandbox.');
  if (activation === 'on-demand')
    throw usageError(
      'An extension that sleeps loses its debugger, so the call that wakes it would pass every breakpoint.',
      'Leave out either --debug or --on-demand.',
    );
  const debugging = await Debugging.open(port);
  // The host's stop would wait for a paused process, on a clock that stands still.
  signal.addEventListener('abort', () => void debugging.close(), { once: true });
  try {
    return await develop(invocation, debugging);
  } finally {
    await debugging.close();
  }
}

async function develop({ args, flags, signal }: Invocation<Flags>, debugging?: Debugging): Promise<number> {
  const folders = (args.length > 0 ? args : ['.']).map((folder) => resolve(folder));
  const port = parsePort(flags.port);
  const input = new DevConsole();
  const ui = terminalUi((question, moot, isSecret) => input.ask(question, moot, isSecret));
  const { host, hooks, kinds } = await localHost(folders.map(triedOut), flags, signal, {
    watch: true,
    ui,
    launcher: debugging?.launcher,
    clock: debugging?.clock,
  });
  if (debugging) debugging.servingPid = (id) => host.snapshot().extensions.find((it) => it.id === id)?.pid;
  host.events$.subscribe((event) => {
    tellDiagnostics(event);
    tellLifecycle(event);
  });

  let inspector: Awaited<ReturnType<typeof inspect>> | undefined;
  try {
    if (flags.inspect) {
      inspector = await inspect(host, { port, payloads: true });
      tell(['bold', 'Inspector'], ` ${inspector.url}`);
    }
    await startOnceRepaired(host, folders, signal);
    tell([
      'dim',
      'Watching for edits. To make a call, type: <hook point, model or tools/name> <payload>. Ctrl-C stops.',
    ]);
    input.onLine(async (line) => {
      const [, target = '', payload] = /^(\S+)(?:\s+(.*))?$/.exec(line) ?? [];
      try {
        checkTyped(line, 'The line');
        await callOnce(host, { hooks, kinds }, { target, payload, json: false, signal });
      } catch (error) {
        if (!signal.aborted) tellError(error as PillionError);
      }
    });
    await interruption(signal);
    return exitCodes.ok;
  } finally {
    input.close();
    await host.stop();
    await inspector?.close();
  }
}

/** A host that has not started watches nothing, and an author may well begin with broken code. */
async function startOnceRepaired(
  host: LocalHost,
  folders: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const isSkipped = (path: string) =>
    folders.every((folder) =>
      relative(folder, path)
        .split(sep)
        .some((name) => /^(?:\.|node_modules$|__pycache__$)/.test(name)),
    );
  const watcher = watch([...folders], { ignoreInitial: true, ignored: isSkipped });
  try {
    await once(watcher, 'ready', { signal });
    for (;;) {
      const edited = once(watcher, 'all', { signal });
      edited.catch(() => {});
      const failure = await host.start().then(
        ({ failed }) => failed.forEach(({ error }) => tellError(error)),
        (error: PillionError) => error,
      );
      if (!failure) return;
      if (!(failure instanceof PillionError) || failure.code === 'MANIFEST_NOT_FOUND' || signal.aborted)
        throw failure;
      tellError(failure);
      tell(['dim', 'Waiting for an edit.']);
      await edited;
      await delay(SETTLE_MS, undefined, { signal });
    }
  } finally {
    await watcher.close();
  }
}
