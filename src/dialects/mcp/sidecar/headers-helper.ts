import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import * as z from 'zod/mini';
import type { RelaySettings } from '../remote/relay-wire.js';
import { signInFailed } from './failures.js';

/** Claude Code's limit, which helpers are written for. */
const HELPER_TIMEOUT_MS = 10_000;

/** What it prints is never shown: that may be a token. */
export async function runHeadersHelper({ name, server }: RelaySettings): Promise<Record<string, string>> {
  if (!server.headersHelper) return {};
  const hint = 'Run the entry\'s "headersHelper" by hand. It must print a JSON object of headers.';
  const env = { ...process.env, CLAUDE_CODE_MCP_SERVER_NAME: name, CLAUDE_CODE_MCP_SERVER_URL: server.url };
  const { stdout } = await promisify(exec)(server.headersHelper, { env, timeout: HELPER_TIMEOUT_MS }).catch(
    ({ killed, code }: { killed: boolean; code: unknown }) => {
      const how = killed ? `took more than ${HELPER_TIMEOUT_MS} ms` : `ended with code ${String(code)}`;
      throw signInFailed(`The headers helper ${how}.`, hint);
    },
  );
  try {
    return Object.fromEntries(new Headers(z.record(z.string(), z.string()).parse(JSON.parse(stdout))));
  } catch {
    throw signInFailed('The headers helper printed something other than headers.', hint);
  }
}
