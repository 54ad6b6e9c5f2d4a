import { addAbortSignal } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { HookPoints } from '../../contract/hook-point.js';
import type { Invocation } from '../command.js';
import { inputText } from '../inputs.js';
import {
  isHeard,
  localHost,
  startAll,
  tellDiagnostics,
  triedOut,
  type HostFlags,
  type LocalHost,
} from '../local-host.js';
import { callOnce } from '../one-call.js';
import { terminalUi } from '../questions.js';
import { tell, tellError } from '../terminal.js';

export async function run({
  args,
  flags,
  signal,
}: Invocation<HostFlags & { scope?: string }>): Promise<number> {
  const [path = '', target = '', given] = args;
  const payload =
    given === '-'
      ? await inputText(await buffer(addAbortSignal(signal, process.stdin)), 'The input on stdin')
      : given;
  const { host, hooks, kinds } = await localHost([triedOut(path)], flags, signal, {
    ui: terminalUi(),
  });
  host.events$.subscribe(tellDiagnostics);
  try {
    for (const error of await startAll(host)) tellError(error, 'warning');
    warnIfUnheard(host, hooks, target);
    return await callOnce(
      host,
      { hooks, kinds },
      { target, payload, json: !!flags.json, scope: flags.scope, signal },
    );
  } finally {
    await host.stop();
  }
}

/** Such a call goes through unchanged, which looks just like a handler that let it. */
function warnIfUnheard(host: LocalHost, hooks: HookPoints, target: string): void {
  if (!Object.hasOwn(hooks, target) || isHeard(host, target)) return;
  const id = host.snapshot().extensions[0]?.id;
  tell(['yellow', 'warning'], ` "${id}" is not asked: it does not list "${target}" among its hook points.`);
}
