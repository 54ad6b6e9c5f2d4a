// The client that the suite tests: a built host, with a person who accepts every default and opens every page.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createHost } from 'pillion';
import { cli } from './suite.mjs';

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const home = mkdtempSync(join(tmpdir(), 'pillion-conformance-'));

const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  privateKey: context.private_key_pem,
  signingAlgorithm: context.signing_algorithm,
  grantType: scenario.includes('client-credentials') ? 'client_credentials' : undefined,
  clientMetadataUrl: 'https://conformance-test.local/client-metadata.json',
};
const config = join(home, '.mcp.json');
const suite = { url: process.argv.at(-1), oauth, prefix: false };
writeFileSync(config, JSON.stringify({ mcpServers: { suite } }));

async function ask({ message, fields }) {
  const page = /Open (\S+)/.exec(message)?.[1];
  if (page) await fetch(page);
  return Object.fromEntries(fields.map((field) => [field.key, field.default ?? true]));
}

/** What the error of a server that needs a sign-in tells a person to do. */
async function login() {
  const command = spawn(process.execPath, [cli, 'login', config, '--home', home]);
  createInterface(command.stderr).on('line', (line) => {
    console.error(line);
    const page = /sign in: (\S+)/.exec(line)?.[1];
    if (page) void fetch(page);
  });
  const [code] = await once(command, 'exit');
  if (code !== 0) throw new Error('The sign-in failed.');
}

/** One server moves to another authorization server after the first sign-in. */
function start(loginsLeft = 2) {
  return host.start().catch((error) => {
    if (loginsLeft === 0 || !error.hint.includes('pillion login')) throw error;
    return login().then(() => start(loginsLeft - 1));
  });
}

const host = createHost({ extensions: [{ path: config, required: true }], home, ui: { ask } });
host.events$.subscribe((event) => event.type === 'warning' && console.error(event.error.message));
try {
  await start();
  // This server can only list.
  const tools = scenario === 'json-schema-ref-no-deref' ? [] : host.list('tools');
  const examples = {
    add_numbers: { a: 2, b: 3 },
    valid_tool: { region: 'north' },
    json_schema_2020_12_tool: { email: 'a@example.com' },
    json_schema_echo: { schema: tools[0]?.parameters },
  };
  for (const call of context.toolCalls ?? tools.map(({ id }) => ({ name: id, arguments: examples[id] })))
    await host.invoke('tools', call.name, call.arguments);
  for (const { id, fallback } of host.list('resources'))
    if (!fallback) await host.invoke('resources', id, {});
  for (const { id } of host.list('prompts')) await host.invoke('prompts', id, {});
} finally {
  await host.stop();
  rmSync(home, { recursive: true });
}
