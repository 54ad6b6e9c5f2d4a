import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Invocation } from '../command.js';
import { localHost, tellDiagnostics, type HostFlags } from '../local-host.js';
import { callOnce } from '../one-call.js';
import { terminalUi } from '../questions.js';

export async function run({
  args,
  flags,
  signal,
}: Invocation<HostFlags & { scope?: string }>): Promise<number> {
  const [path = '', target = '', given] = args;
  const payload = given === '-' ? await text(addAbortSignal(signal, process.stdin)) : given;
  // Required, so that its failure is the call's and is not passed over.
  const { host, hooks } = await localHost([{ path, required: true }], flags, signal, { ui: terminalUi() });
  host.events$.subscribe(tellDiagnostics);
  try {
    await host.start();
    return await callOnce(host, hooks, { target, payload, json: !!flags.json, scope: flags.scope, signal });
  } finally {
    await host.stop();
  }
}
