// The client that the suite tests: the built relay, with a person who accepts every default and opens every page.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { stdioClient } from '../support/stdio-client.mjs';

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_PROTOCOL_VERSION: revision = '' } = process.env;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const isNewEra = revision >= '2026-07-28';
const home = mkdtempSync(join(tmpdir(), 'pillion-conformance-'));

const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  privateKey: context.private_key_pem,
  signingAlgorithm: context.signing_algorithm,
  grantType: scenario.includes('client-credentials') ? 'client_credentials' : undefined,
  clientMetadataUrl: 'https://conformance-test.local/client-metadata.json',
};
const server = { kind: 'remote', url: process.argv.at(-1), transport: 'http', headers: {}, oauth };
const settings = { name: 'conformance', server, tokenFile: join(home, 'tokens.json') };
const relay = stdioClient(
  {
    args: [resolve(import.meta.dirname, '../../dist/adapters/mcp-relay.mjs')],
    env: { PILLION_MCP_RELAY: JSON.stringify(settings) },
  },
  answer,
);

async function answer({ params }) {
  if (params?.mode === 'url') await fetch(params.url);
  const fields = Object.entries(params?.requestedSchema?.properties ?? {});
  return {
    action: 'accept',
    content: Object.fromEntries(fields.map(([name, field]) => [name, field.default])),
  };
}

const capabilities = { elicitation: { form: {}, url: {} } };
const clientInfo = { name: 'pillion', version: '0.0.0' };
const _meta = {
  'io.modelcontextprotocol/protocolVersion': revision,
  'io.modelcontextprotocol/clientCapabilities': capabilities,
  'io.modelcontextprotocol/clientInfo': clientInfo,
};

async function request(method, params, mayRepeat = true) {
  const { result, error } = await relay.request(method, isNewEra ? { ...params, _meta } : params);
  if (error?.code === -32022 && mayRepeat) return request(method, params, false);
  if (error) throw new Error(`${method}: ${error.message}`);
  if (result.resultType !== 'input_required') return result;
  const inputResponses = {};
  for (const [key, input] of Object.entries(result.inputRequests ?? {}))
    inputResponses[key] = await answer(input);
  return request(method, { ...params, inputResponses, requestState: result.requestState });
}

async function use() {
  const offered = isNewEra
    ? await request('server/discover').catch((error) =>
        scenario.startsWith('auth/') ? Promise.reject(error) : {},
      )
    : await request('initialize', { protocolVersion: '2025-11-25', capabilities, clientInfo });
  if (!isNewEra) relay.send({ method: 'notifications/initialized' });

  const { tools = [] } = await request('tools/list');
  // This server can only list.
  if (scenario === 'json-schema-ref-no-deref') return;
  const examples = { add_numbers: { a: 2, b: 3 }, json_schema_echo: { schema: tools[0]?.inputSchema } };
  for (const call of context.toolCalls ??
    tools.map(({ name }) => ({ name, arguments: examples[name] ?? {} })))
    await request('tools/call', call);
  if (offered.capabilities?.resources)
    for (const { uri } of (await request('resources/list')).resources)
      await request('resources/read', { uri });
  if (offered.capabilities?.prompts)
    for (const { name } of (await request('prompts/list')).prompts) await request('prompts/get', { name });
}

try {
  await use();
} finally {
  await relay.close();
  process.stderr.write(relay.stderr);
  rmSync(home, { recursive: true });
}
