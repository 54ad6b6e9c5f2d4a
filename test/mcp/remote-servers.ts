import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { InvalidGrantError, InvalidTokenError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js';
import { mcpAuthRouter } from '@modelcontextprotocol/sdk/server/auth/router.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { ElicitResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { createMcpHandler, fromJsonSchema, McpServer as NewServer } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';
import { readInlineEntry } from '../../src/dialects/mcp/config/read-config.js';
import { resolveServer } from '../../src/dialects/mcp/config/resolve.js';
import { relayLaunch } from '../../src/dialects/mcp/remote/relay-launch.js';
import { scratch } from '../support/extensions.js';
import { stdioClient } from '../support/stdio-client.mjs';

const program = resolve(import.meta.dirname, '../../dist/adapters/mcp-relay.mjs');
const text = (value) => ({ content: [{ type: 'text' as const, text: value }] });

export function relayOptions(mcp, { home = scratch(), env = {} } = {}) {
  const { server } = resolveServer(readInlineEntry('far', mcp, { workspaceRoot: home }), {});
  return { name: 'far', server, home, env, program, cwd: home, loginCommand: 'pillion login .mcp.json far' };
}

/** A relay whose host can open pages if it is given `open`. */
export function startRelay(mcp, { open, ...options }: { open?; home?; env? } = {}) {
  const launch = relayLaunch(relayOptions(mcp, options));
  const relay = stdioClient(launch, ({ params }) => (params.url ? open(params.url) : { action: 'decline' }));
  onTestFinished(() => relay.close());
  return Object.assign(relay, {
    launch,
    async initialize() {
      const response = await relay.request('initialize', {
        protocolVersion: '2025-11-25',
        capabilities: { elicitation: { form: {}, ...(open && { url: {} }) } },
        clientInfo: { name: 'test', version: '1' },
      });
      if (response.result) relay.send({ method: 'notifications/initialized' });
      return response;
    },
    /** The text of the result, or the error. */
    async call(name) {
      const { result, error } = await relay.request('tools/call', { name, arguments: {} });
      return result?.content[0].text ?? error;
    },
  });
}

export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A server of the old era: with sessions at /mcp, and by the old transport at /sse. */
export async function oldServer({ guard = (_app, _origin) => {}, transport: options = {} } = {}) {
  const app = createMcpExpressApp();
  const http = createServer(app);
  const origin = await listen(http);
  const events = new EventEmitter();
  const sessions = new Map();
  const requests = [];
  const servers = [];

  function connect(transport) {
    const server = new McpServer({ name: 'old', version: '1' }, { capabilities: { logging: {} } });
    server.registerTool('hello', {}, () => text('hi'));
    server.registerTool('huge', {}, () => text('x'.repeat(9 * 2 ** 20)));
    server.registerTool('hang', {}, async ({ signal }) => {
      events.emit('hanging');
      await once(signal, 'abort');
      events.emit('cancelled');
      return text('late');
    });
    server.registerTool('poll', {}, async ({ closeSSEStream }) => {
      closeSSEStream();
      return text('resumed');
    });
    server.registerTool('ask', {}, async ({ sendRequest }) => {
      const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
      return text((await sendRequest({ method: 'elicitation/create', params }, ElicitResultSchema)).action);
    });
    servers.push(server);
    return server.connect(transport);
  }

  app.use((request, _response, next) => {
    requests.push({
      verb: request.method,
      path: request.path,
      method: request.body?.method,
      headers: request.headers,
    });
    next();
  });
  guard(app, origin);
  app.all('/mcp', async (request, response) => {
    const id = request.headers['mcp-session-id'];
    if (id && !sessions.has(id)) return void response.status(404).end();
    const transport =
      sessions.get(id) ??
      new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (its) => void sessions.set(its, transport),
        ...options,
      });
    if (!id) await connect(transport);
    if (request.method === 'GET') setImmediate(() => events.emit('listening'));
    await transport.handleRequest(request, response, request.body);
  });
  app.get('/sse', async (_request, response) => {
    const transport = new SSEServerTransport('/messages', response);
    sessions.set(transport.sessionId, transport);
    await connect(transport);
  });
  app.post('/messages', (request, response) =>
    sessions.get(request.query.sessionId).handlePostMessage(request, response, request.body),
  );
  return { origin, url: `${origin}/mcp`, http, events, sessions, requests, servers };
}

/** A server that knows only 2026-07-28. It checks the headers of each request against its body. */
export async function newServer() {
  const events = new EventEmitter();
  const requests = [];
  const handler = createMcpHandler(
    () => {
      const server = new NewServer({ name: 'new', version: '1' });
      const inputSchema = fromJsonSchema({
        type: 'object',
        properties: { region: { type: 'string', 'x-mcp-header': 'Region' } },
      });
      server.registerTool('where', { inputSchema }, ({ region }) => text(region));
      server.registerTool('hang', {}, async ({ mcpReq }) => {
        events.emit('hanging');
        await once(mcpReq.signal, 'abort');
        events.emit('cancelled');
        return text('late');
      });
      return server;
    },
    { legacy: 'reject' },
  );
  const origin = await listen(
    createServer((request, response) => {
      const { method, headers } = request;
      requests.push(headers);
      const closed = new AbortController();
      response.on('close', () => closed.abort());
      const init = { method, headers, body: Readable.toWeb(request), duplex: 'half', signal: closed.signal };
      void handler.fetch(new Request(origin + request.url, init)).then((answer) => {
        response.writeHead(answer.status, Object.fromEntries(answer.headers));
        Readable.from(answer.body ?? []).pipe(response);
      });
    }),
  );
  return { url: `${origin}/mcp`, events, requests };
}

/** The old server behind OAuth. A refresh token is good for one use, and the tool `ask` needs the scope `admin`. */
export async function protectedServer() {
  const clients = new Map();
  const codes = new Map();
  const refreshTokens = new Map();
  const state = {
    accessTokens: new Map(),
    refreshTokens,
    refreshes: 0,
    signIns: 0,
    lifeSeconds: 3600,
    isDown: false,
  };
  const issue = (scopes) => {
    const [access_token, refresh_token] = [randomUUID(), randomUUID()];
    state.accessTokens.set(access_token, scopes);
    refreshTokens.set(refresh_token, scopes);
    return {
      access_token,
      refresh_token,
      token_type: 'Bearer',
      expires_in: state.lifeSeconds,
      scope: scopes.join(' '),
    };
  };
  const provider = {
    clientsStore: {
      getClient: (id) => clients.get(id),
      registerClient: (client) => clients.set(client.client_id, client).get(client.client_id),
    },
    async authorize(_client, params, response) {
      const code = randomUUID();
      codes.set(code, params);
      state.signIns++;
      response.redirect(
        `${params.redirectUri}?${new URLSearchParams({ code, state: params.state }).toString()}`,
      );
    },
    challengeForAuthorizationCode: async (_client, code) => codes.get(code).codeChallenge,
    exchangeAuthorizationCode: async (_client, code) => issue(codes.get(code).scopes),
    async exchangeRefreshToken(_client, token) {
      if (state.isDown) throw new Error('down');
      const scopes = refreshTokens.get(token);
      if (!refreshTokens.delete(token)) throw new InvalidGrantError('spent');
      state.refreshes++;
      return issue(scopes);
    },
    async verifyAccessToken(token) {
      if (!state.accessTokens.has(token)) throw new InvalidTokenError('unknown');
      return {
        token,
        clientId: 'any',
        scopes: state.accessTokens.get(token),
        expiresAt: Date.now() / 1000 + 60,
      };
    },
  };
  const server = await oldServer({
    guard(app, origin) {
      app.use(mcpAuthRouter({ provider, issuerUrl: new URL(origin), scopesSupported: ['read'] }));
      const needs = (...requiredScopes) => requireBearerAuth({ verifier: provider, requiredScopes });
      app.use((request, ...rest) =>
        (request.body?.params?.name === 'ask' ? needs('admin') : needs())(request, ...rest),
      );
    },
  });
  return Object.assign(state, server, { clients });
}

export async function openPage(url) {
  await fetch(url);
  return { action: 'accept' };
}

export const tokenFolder = (home) => join(home, 'mcp', 'tokens');
