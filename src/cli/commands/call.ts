import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { readManifest } from '../../catalog/read-manifest.js';
import type { HookPoints } from '../../contract/hook-point.js';
import { nativeDialects } from '../../dialects/native/dialects.js';
import { takesPart } from '../check/conformance.js';
import type { Invocation } from '../command.js';
import { localHost, tellDiagnostics, type HostFlags } from '../local-host.js';
import { callOnce } from '../one-call.js';
import { terminalUi } from '../questions.js';
import { tell } from '../terminal.js';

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
    await warnIfUnheard(path, hooks, target);
    return await callOnce(host, hooks, { target, payload, json: !!flags.json, scope: flags.scope, signal });
  } finally {
    await host.stop();
  }
}

/** Such a call goes through unchanged, which looks just like a handler that let it. */
async function warnIfUnheard(path: string, hooks: HookPoints, target: string): Promise<void> {
  const point = Object.hasOwn(hooks, target) ? hooks[target] : undefined;
  if (!point) return;
  // Other formats name their hooks in their own way.
  const { descriptor } = (await readManifest(path, nativeDialects).catch(() => undefined)) ?? {};
  if (descriptor && !takesPart(descriptor, target, point))
    tell(['yellow', 'warning'], ` "${descriptor.id}" is not asked: its manifest does not list "${target}".`);
}
