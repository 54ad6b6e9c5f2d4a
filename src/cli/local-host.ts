import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { asapScheduler, auditTime, filter, firstValueFrom, startWith } from 'rxjs';
import type { ErrorJson } from '../base/errors.js';
import { DEFAULT_NAME } from '../base/home.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import { standardHooks } from '../contract/standard-hooks.js';
import { standardKinds } from '../contract/standard-kinds.js';
import type { ExtensionEntry } from '../generations/member.js';
import type { Host } from '../host/api.js';
import { createHost } from '../host/create-host.js';
import type { HostEvent } from '../ports/events.js';
import { introspection, type Introspection } from '../host/introspection.js';
import type { HostOptions } from '../host/options.js';
import { usageError, type ApplicationFlags } from './command.js';
import { contractOfFormats } from './format-contracts.js';
import { loadContract, parseJson } from './inputs.js';
import { runSettingsFrom, type RunFlags } from './run-flags.js';
import { tell, tellError } from './terminal.js';

export interface HostFlags extends ApplicationFlags, RunFlags {
  readonly config?: string;
  readonly env?: string;
}

export type LocalHost = Host<HookPoints, Kinds>;

/** A host for folders that were named on the command line, which is the consent to run them. */
export async function localHost(
  entries: readonly ExtensionEntry[],
  flags: HostFlags,
  signal: AbortSignal,
  options: Partial<HostOptions<HookPoints, Kinds>> = {},
) {
  const {
    hooks = standardHooks,
    kinds = standardKinds as Kinds,
    services,
    samples,
  } = flags.contract === undefined
    ? await contractOfFormats(entries.map(({ path }) => path))
    : await loadContract(flags.contract);
  const config = flags.config === undefined ? undefined : parseJson(flags.config, '--config');
  // With no application to speak for them, folders are strangers to each other, and the same from anywhere.
  const isForApplication = flags.app !== undefined || flags.home !== undefined;
  const host = createHost<HookPoints, Kinds>({
    extensions: entries.map((entry) => ({
      ...entry,
      config,
      env: { ...entry.env, ...variablesNamed(flags.env) },
      source: isForApplication ? undefined : resolve(entry.path),
    })),
    name: flags.app ?? DEFAULT_NAME,
    home: flags.home,
    workspaceRoot: flags.workspace,
    ...runSettingsFrom(flags),
    hooks,
    kinds,
    // An author wants to try the optional ones too.
    contributions: kinds.tools === standardKinds.tools ? { tools: { allow: ['*'] } } : {},
    ...options,
    services: [...(services ?? []), ...(options.services ?? [])],
  });
  if (signal.aborted) await host.stop();
  signal.addEventListener('abort', () => void host.stop(), { once: true });
  return { host, hooks: hooks as HookPoints, kinds, samples };
}

/** The failure of an extension that is tried out is the command's. In a config file, it costs only that server. */
export function triedOut(path: string): ExtensionEntry {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ? { path } : { path, required: true };
}

/**
 * Starts a host, and waits for those that join late too. Resolves to the errors of the start itself: the failure of a
 * late one is a warning of the host.
 */
export async function startAll(host: LocalHost): Promise<ErrorJson[]> {
  let isReloading = false;
  const noting = host.events$.subscribe((event) => {
    if (event.type === 'reload.state') isReloading = event.state !== 'idle';
  });
  const isOnItsWay = ({ state }: { state: string }) => state === 'initializing' || state === 'draining';
  try {
    const { failed } = await host.start();
    const settled$ = host.events$.pipe(
      startWith(undefined),
      // One that was late joins within the tick in which it is ready.
      auditTime(0, asapScheduler),
      filter(() => !isReloading && !host.snapshot().extensions.some(isOnItsWay)),
    );
    await firstValueFrom(settled$, { defaultValue: undefined });
    return failed.map(({ error }) => error);
  } finally {
    noting.unsubscribe();
  }
}

function variablesNamed(names = ''): Record<string, string> {
  const named = names.split(/[\s,]+/).filter(Boolean);
  return Object.fromEntries(
    named.map((name) => {
      const value = process.env[name];
      if (value !== undefined) return [name, value];
      throw usageError(
        `--env: "${name.split('=')[0]}" is not the name of a variable that is set.`,
        'Set the variable in your shell, and give only its name.',
      );
    }),
  );
}

/** Whether any extension of a started host subscribes to the hook point, or owns its slot. */
export function isHeard(host: LocalHost, point: string): boolean {
  return (host as unknown as { [introspection]: Introspection })[introspection].isHeard(point);
}

/** Shows what extensions log, and the warnings about them. */
export function tellDiagnostics(event: HostEvent): void {
  if (event.type === 'warning') tellError(event.error, 'warning');
  if (event.type !== 'log') return;
  const { extension, level, message, fields, hint } = event;
  const style = level === 'error' ? 'red' : level === 'warn' ? 'yellow' : 'dim';
  const line = fields ? `${message} ${JSON.stringify(fields)}` : message;
  for (const part of line.split('\n')) tell([style, `${extension} │ `], part);
  if (hint) tell(['dim', `  ${hint}`]);
}

/** Shows reloads, crashes and what extensions publish. */
export function tellLifecycle(event: HostEvent): void {
  if (event.type === 'sidecar.state' && event.phase !== 'outdated' && event.state === 'degraded') {
    tell(['yellow', event.phase], ` ${event.extension}`, event.error ? `: ${event.error.message}` : '');
  }
  if (event.type === 'sidecar.state' && event.state === 'ready' && event.restarts > 0)
    tell(['green', 'restarted'], ` ${event.extension}`);
  if (event.type === 'sidecar.state' && event.state === 'stopped' && event.restarts > 0 && event.error)
    tellError(event.error);
  if (event.type === 'ui.publish')
    tell(['dim', `${event.extension} │ `], `${event.kind} ${JSON.stringify(event.payload)}`);
  if (event.type !== 'reload.finished') return;

  const { status, generation, started, failed } = event.report;
  const isStart = event.cause === 'start' || (event.cause === 'join' && started.length > 0);
  if (status === 'committed')
    tell(['green', isStart ? 'started' : 'reloaded'], started.length > 0 ? ` ${started.join(', ')}` : '', [
      'dim',
      ` (generation ${generation})`,
    ]);
  // The caller tells of a start's failures, and those of a join are old ones.
  if (event.cause === 'start' || event.cause === 'join') return;
  if (status === 'rolled-back') tell(['red', 'rolled back'], `: generation ${generation} still runs`);
  // A file that cannot be read fails each of its units alike.
  for (const error of new Map(failed.map(({ error: it }) => [it.message, it])).values()) tellError(error);
}
