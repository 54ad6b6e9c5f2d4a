import { Console } from 'node:console';
import { existsSync } from 'node:fs';
import { delimiter, dirname, resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { toolTable } from '../../dialects/plugins/dialect.js';
import type { PluginOptions } from '../../dialects/plugins/options.js';
import type { McpOptions, ServedHost } from '../../integrations/mcp/api.js';
import { askClient, clientRequests } from '../../integrations/mcp/asking.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { readManifestText } from '../../manifest/manifest-text.js';
import { realPathOf } from '../../storage/paths.js';
import { exitCodes, interruption, usageError, type Invocation } from '../command.js';
import { parsePort } from '../inputs.js';
import { localHost, tellDiagnostics, tellLifecycle, type HostFlags } from '../local-host.js';
import { packageVersion } from '../package-root.js';
import { tell, tellError } from '../terminal.js';

interface Flags extends HostFlags {
  readonly http?: boolean;
  readonly port?: string;
  readonly watch: boolean;
  readonly inspect?: boolean;
  readonly allow?: string;
  readonly toolNames?: string;
}

/** The paths of this command and of those above it. */
const SERVED = 'PILLION_SERVED';

const options: McpOptions = {
  name: 'pillion',
  version: packageVersion,
  onError: (error) => tell(['yellow', 'warning'], ` ${messageOf(error)}`),
};

export async function run({ args, flags, signal }: Invocation<Flags>): Promise<number> {
  const port = parsePort(flags.port);
  if (port !== undefined && !flags.http)
    throw usageError('--port is the port of --http.', 'Add --http, or leave --port out to serve on stdio.');
  const env = { [SERVED]: await chainOf(args) };
  // A module that was named with --contract may print.
  if (!flags.http) globalThis.console = new Console(process.stderr);

  const { host } = await localHost(
    args.map((path) => ({ path, env })),
    flags,
    signal,
    {
      watch: flags.watch,
      ui: { ask: askClient },
      services: [clientRequests],
      ...(flags.toolNames !== undefined && { plugins: { tools: await readToolNames(flags.toolNames) } }),
      contributions: flags.allow === undefined ? {} : { tools: { allow: flags.allow.split(/[\s,]+/) } },
    },
  );
  host.events$.subscribe((event) => {
    tellDiagnostics(event);
    tellLifecycle(event);
  });

  let inspector: { close(): Promise<void> } | undefined;
  try {
    if (flags.inspect) {
      const { inspect } = await import('../../../visualize/inspect.js');
      const { url } = (inspector = await inspect(host, { payloads: true }));
      tell(['bold', 'Inspector'], ` ${url}`);
    }
    // Side by side: a client's handshake waits for no extension, and its leaving ends a start that hangs.
    const started = host.start().then(({ failed }) => failed.forEach(({ error }) => tellError(error)));
    const served = flags.http ? onHttp(host as ServedHost, port, signal) : onStdio(host as ServedHost);
    await Promise.race([served, started.then(() => served)]);
    return exitCodes.ok;
  } finally {
    await host.stop();
    await inspector?.close();
  }
}

async function readToolNames(file: string) {
  const path = resolve(file);
  if (!existsSync(path))
    throw usageError(
      `--tool-names: There is no file ${path}.`,
      'Give a JSON file such as {"box__run": "Bash"}.',
    );
  const source = parseJsonSource({ path, folder: dirname(path), text: await readManifestText(path) });
  return new ManifestDocument(source).read(toolTable) as PluginOptions['tools'];
}

/** Throws for a client's config that names this command and is also what it serves, which would never end. */
async function chainOf(paths: readonly string[]): Promise<string> {
  const above = process.env[SERVED]?.split(delimiter) ?? [];
  const own = await Promise.all(paths.map((path) => realPathOf(resolve(path))));
  const again = own.find((path) => above.includes(path));
  if (again !== undefined)
    throw usageError(
      `${again} lists the \`pillion serve\` that serves it.`,
      "Keep the servers in a file of their own, and name only that command in the client's config.",
    );
  return [...above, ...own].join(delimiter);
}

async function onStdio(host: ServedHost): Promise<void> {
  const { serveStdio } = await import('../../integrations/mcp/stdio.js');
  if (process.stdin.isTTY) tell(['dim', 'Waiting for an MCP client on stdin. Ctrl-C stops.']);
  await serveStdio(host, options);
}

async function onHttp(host: ServedHost, port: number | undefined, signal: AbortSignal): Promise<void> {
  const { serveHttp } = await import('../../integrations/mcp/http.js');
  const given = process.env.PILLION_TOKEN || undefined;
  const { url, token } = await serveHttp(host, { ...options, port, token: given });
  tell(['bold', 'Serving'], ` ${url}`);
  tell(`Authorization: Bearer ${given === undefined ? token : '$PILLION_TOKEN'}`);
  await interruption(signal);
}
