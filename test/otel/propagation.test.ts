import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { SpanKind } from '@opentelemetry/api';
import { expect, onTestFinished, test } from 'vitest';
import { createMcpHandler } from '../../src/entries/mcp.js';
import { instrument } from '../../src/entries/otel.js';
import { node, plain } from '../mcp/projects.js';
import { folderWith, hostWith, on } from '../plugins/plugin.js';
import { onInput, plainExtension, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';
import { telemetry } from './telemetry.js';

const server = {
  id: 'fs',
  mcp: node(
    '--input-type=module',
    '-e',
    plain(`serve({
    meta: (_, { _meta }) => JSON.stringify(_meta ?? null),
    fail() { throw { code: -32602, message: 'no' }; },
  })`),
  ),
};
const textOf = ({ content }) => content[0].text;

test('an extension gets its span, and what it asks of the host is nested in that', async () => {
  const { traceparent, outline } = telemetry();
  const kit = sdkExtension(
    'kit',
    `tools: { tell: { run: async (_, ctx) => (await ctx.state.get('a'), JSON.stringify(ctx.traceContext ?? null)) } }`,
    { runtime: { capabilities: ['state'] }, top: { contributes: { tools: '*' } } },
  );
  const { host } = await startedHost([kit]);
  expect(textOf(await host.invoke('tools', 'tell', {}))).toBe('null');
  instrument(host);
  expect(JSON.parse(textOf(await host.invoke('tools', 'tell', {})))).toEqual({
    traceparent: traceparent('run tell'),
  });
  expect(outline('run tell')).toEqual(['service state.get']);
});

test('a plain v2 peer is sent nothing new', async () => {
  const { span } = telemetry();
  const members = `on: { 'extension/intercept': (params) => ({ decision: 'block', reason: Object.keys(params).join() }) }`;
  const { host } = await startedHost([
    plainExtension('old', `hello: { subscriptions: ['input.receive'] }, ${members}`, { runtime: onInput }),
  ]);
  instrument(host);
  expect((await host.intercept('input.receive', { text: 'a' })).reason).toBe(
    'event,seq,payload,timeoutMillis',
  );
  expect(span('intercept input.receive').attributes['pillion.decided_by']).toBe('old');
});

test('a call that waits for a place at a busy peer says so', async () => {
  const { spans } = telemetry();
  const members = `hello: { subscriptions: ['input.receive'] }, on: { 'extension/intercept'({ payload }, { id }) {
    if (payload.text !== 'first' || globalThis.hasRoom) return { decision: 'continue' };
    send({ id, error: { code: -32099, message: 'busy' } });
    if (globalThis.refusals++ === 3) globalThis.hasRoom = true;
  } }`;
  const { host } = await startedHost([
    plainExtension('old', members, { runtime: onInput, before: 'globalThis.refusals = 0;' }),
  ]);
  instrument(host);
  await host.intercept('input.receive', { text: 'first' });
  expect(spans().filter(({ name }) => name === 'wait queue')).toHaveLength(1);
});

test('an MCP server gets its span in _meta, and a hook command in TRACEPARENT', async () => {
  const { traceparent, span, series } = telemetry();
  const hooks = { PreToolUse: on(undefined, 'printf %s "$TRACEPARENT" > seen') };
  const { host, workspace } = await hostWith([server, folderWith({ 'hooks/hooks.json': { hooks } }).path]);
  instrument(host);
  const meta = JSON.parse(textOf(await host.invoke('tools', 'fs__meta', {})));
  expect(meta).toEqual({ traceparent: traceparent('tools/call meta') });
  expect(readFileSync(join(workspace, 'seen'), 'utf8')).toBe(traceparent('hook tool.before kit'));
  expect(span('tools/call meta').kind).toBe(SpanKind.CLIENT);

  await rejection(host.invoke('tools', 'fs__fail', {}));
  expect(await series('mcp.client.operation.duration')).toMatchObject([
    { 'mcp.method.name': 'tools/call', 'gen_ai.tool.name': 'meta' },
    { 'error.type': '-32602', 'rpc.response.status_code': '-32602' },
  ]);
});

test('an HTTP hook gets its span in a header', async () => {
  const { traceparent } = telemetry();
  const seen = [];
  const listener = createServer(
    ({ headers }, response) => void (seen.push(headers.traceparent), response.end()),
  ).listen(0, '127.0.0.1');
  onTestFinished(() => listener.close().closeAllConnections());
  await once(listener, 'listening');
  const hooks = {
    PreToolUse: on(undefined, { type: 'http', url: `http://127.0.0.1:${listener.address().port}/` }),
  };
  const { host, bash } = await hostWith([folderWith({ 'hooks/hooks.json': { hooks } }).path]);
  instrument(host);
  await bash('ls');
  expect(seen).toEqual([traceparent('hook tool.before kit')]);
});

test("an MCP client's trace is continued, or passed on by a host that is not traced", async () => {
  const { traceparent, span, outline } = telemetry();
  const { host } = await startedHost([server]);
  const handler = createMcpHandler(host, { name: 'test', version: '1.0.0', token: 'a-token-for-this-test' });
  onTestFinished(() => handler.close());
  const call = async (trace) => {
    const version = '2026-07-28';
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': version,
      'io.modelcontextprotocol/clientCapabilities': {},
      ...trace,
    };
    const headers = {
      host: 'localhost',
      authorization: 'Bearer a-token-for-this-test',
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      'mcp-protocol-version': version,
      'mcp-method': 'tools/call',
      'mcp-name': 'fs__meta',
    };
    const body = JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: 'fs__meta', _meta },
    });
    const response = await handler.fetch(
      new Request('http://localhost/mcp', { method: 'POST', headers, body }),
    );
    const { traceparent: parent, tracestate } =
      JSON.parse(textOf(JSON.parse(/\{.*\}/.exec(await response.text())![0]).result)) ?? {};
    return { traceparent: parent, tracestate };
  };
  const remote = { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`, tracestate: 'acme=1' };
  expect(await call(remote)).toEqual(remote);
  expect(await call({ ...remote, tracestate: 'a=1\r\nb: 2' })).toEqual({ traceparent: remote.traceparent });
  for (const bad of [7, 'nonsense', remote.traceparent.replaceAll('a', '0')])
    expect(await call({ traceparent: bad })).toEqual({});

  instrument(host);
  expect(await call(remote)).toEqual({ ...remote, traceparent: traceparent('tools/call meta') });
  expect(span('tools/call fs__meta')).toMatchObject({
    kind: SpanKind.SERVER,
    parentSpanContext: { traceId: 'a'.repeat(32), spanId: 'b'.repeat(16) },
  });
  expect(outline('tools/call fs__meta')).toEqual(['execute_tool fs__meta', '  tools/call meta']);
});
