import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { abortError, PillionError } from '../../../base/errors.js';
import { nodeRuntime } from '../../../manifest/node-runtime.js';
import { lockFile } from '../../../storage/file-lock.js';
import type { RemoteServer } from '../config/entry.js';
import { relayLaunch, tokenFileOf, type RelayOptions } from './relay-launch.js';
import { LOGIN_METHOD, type RelayErrorData } from './relay-wire.js';

export interface LoginOptions extends RelayOptions {
  /** The entry's project, in which a headers helper runs. */
  readonly cwd: string;
  /** Shows the person the page to open. */
  show(url: string): void;
  readonly signal?: AbortSignal;
}

interface RelayMessage {
  readonly id?: string | number;
  readonly method?: string;
  readonly params?: { readonly url: string };
  readonly error?: { readonly message: string; readonly data: RelayErrorData };
}

/** Signs in to a remote server and stores the tokens. Relays that are running take them up at their next request. */
export async function login(options: LoginOptions): Promise<void> {
  const { name: extension, cwd, signal } = options;
  const launch = relayLaunch(options);
  const { command, env } = nodeRuntime(extension, { hostEnv: process.env }, launch.env);
  const relay = spawn(command, launch.args, { cwd, env, signal, windowsHide: true });
  const ended = once(relay, 'close').catch(() => {});
  const printed = text(relay.stderr);
  relay.stdin
    .on('error', () => {})
    .write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: LOGIN_METHOD })}\n`);
  try {
    for await (const line of createInterface(relay.stdout)) {
      const { method, params, error } = JSON.parse(line) as RelayMessage;
      if (method === 'elicitation/create' && params) options.show(params.url);
      if (error)
        throw new PillionError('EXTENSION_ERROR', {
          message: error.message,
          hint: error.data.hint,
          extension,
        });
      if (method === undefined) return;
    }
    if (signal?.aborted) throw abortError(signal);
    throw new PillionError('EXTENSION_EXITED', {
      message: `The sign-in to "${extension}" ended early: ${(await printed).trim()}`,
      hint: 'Correct what this names, and sign in again.',
      extension,
    });
  } finally {
    relay.stdin.end();
    await ended;
  }
}

/** Forgets a server's tokens. A relay that is running keeps its access token until that expires. */
export async function logout(home: string, server: RemoteServer): Promise<void> {
  const path = tokenFileOf(home, server);
  // A refresh that is under way would write them again.
  const lock = await lockFile(path);
  await rm(path, { force: true }).finally(() => lock.release());
}
