import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { WebSocketServer, type WebSocket } from 'ws';
import { PillionError } from '../../src/base/errors.js';
import type { Debugger } from '../debugger/debugger.js';
import type { ServeOptions } from '../options.js';
import type { ServerMessage } from '../records.js';
import { traceChunks } from '../trace-file.js';
import type { Commander } from './commands.js';
import type { Feed } from './feed.js';
import { Gate, safetyHeaders } from './gate.js';
import { listPageFiles, pageHint } from './page-files.js';
import { Viewer } from './viewer.js';

export interface Site {
  readonly feed: Feed;
  readonly commander: Commander;
  /** Absent where nothing may be changed. */
  readonly debug?: Debugger;
  readonly greeting: Omit<Extract<ServerMessage, { type: 'hello' }>, 'type' | 'header'>;
}

const MAX_CONNECTIONS = 64;
const MAX_VIEWERS = 8;
const MAX_DOWNLOADS = 2;
const MAX_COMMAND_BYTES = 256 * 1024;
const IDLE_MS = 30_000;
const TURN_AWAY_MS = 2_000;

/** Serves the page, its socket and the trace, all behind one gate. */
export async function serve({ feed, commander, debug, greeting }: Site, options: ServeOptions) {
  const { port = 0, address = '127.0.0.1', allowedHosts = [] } = options;
  const files = await listPageFiles(options.pageFolder);
  const isWildcard = address === '0.0.0.0' || address === '::';
  const gate = new Gate(isWildcard ? allowedHosts : [address, ...allowedHosts]);
  const viewers = new Set<Viewer>();
  let downloads = 0;

  async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const admission = gate.admit(request);
    const safety = safetyHeaders(admission.refusal === undefined ? request.headers.host : undefined);
    const head = (status: number, type: string, more?: Record<string, string>) =>
      response.writeHead(status, { ...safety, 'Content-Type': type, ...more });
    const say = (status: number, text: string, more?: Record<string, string>) =>
      void head(status, 'text/plain; charset=utf-8', more).end(`${text}\n`);

    if (admission.refusal !== undefined) return say(403, admission.refusal, { Connection: 'close' });
    if (request.method !== 'GET') return say(405, 'Only GET is served.', { Allow: 'GET' });
    const { path } = admission;
    if (path === '') return say(307, 'The address ends with a slash.', { Location: `${gate.token}/` });

    const page = files.get(path);
    if (page) return pipeline(createReadStream(page.file), head(200, page.contentType));
    if (path === '/') return say(503, `The inspector's page was not found. ${pageHint}`);
    if (path !== '/trace.ndjson') return say(404, 'There is no such file.');

    // A download keeps its records from being freed, so there are only so many.
    if (downloads >= MAX_DOWNLOADS) return say(429, 'Other downloads are under way. Try again shortly.');
    downloads++;
    response.once('close', () => downloads--);
    const name = `pillion-${new Date().toISOString().slice(0, 19).replaceAll(':', '-')}.ndjson`;
    head(200, 'application/x-ndjson', { 'Content-Disposition': `attachment; filename="${name}"` });
    return pipeline(traceChunks(feed), response);
  }

  // Without `autoPong`, a peer that pings and never reads cannot pile up answers.
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_COMMAND_BYTES, autoPong: false });
  function upgrade(request: IncomingMessage, socket: Duplex, rest: Buffer): void {
    socket.on('error', () => socket.destroy());
    const refuse = (status: number) =>
      void socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n\r\n`, () =>
        socket.destroy(),
      );
    const admission = gate.admit(request);
    if (admission.refusal !== undefined) return refuse(403);
    if (admission.path !== '/socket') return refuse(404);
    if (!server.listening) return refuse(503);
    sockets.handleUpgrade(request, socket, rest, (webSocket) => {
      if (viewers.size >= MAX_VIEWERS) return turnAway(webSocket);
      const viewer = new Viewer(
        webSocket,
        feed,
        commander,
        { type: 'hello', header: feed.header, ...greeting },
        debug,
      );
      viewers.add(viewer);
      void viewer.closed.then(() => viewers.delete(viewer));
    });
  }

  const server = createServer(
    (request, response) => void respond(request, response).catch(() => response.destroy()),
  );
  server.on('upgrade', upgrade).setTimeout(IDLE_MS);
  server.maxConnections = MAX_CONNECTIONS;
  try {
    await once(server.listen(port, address), 'listening');
  } catch (cause) {
    throw new PillionError('INSPECTOR_UNAVAILABLE', {
      message: `The inspector cannot listen on ${address}, port ${port}: ${(cause as Error).message}`,
      hint: 'Leave out `port` to take any free one, and `address` to stay on this machine.',
      cause,
    });
  }
  // A connection that could not be accepted is that page's trouble, and must not end the host.
  server.on('error', () => {});

  const name = isWildcard ? '127.0.0.1' : address.includes(':') ? `[${address}]` : address;
  return {
    url: `http://${name}:${(server.address() as AddressInfo).port}/${gate.token}/`,
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await Promise.all([closed, ...[...viewers].map((viewer) => viewer.close())]);
    },
  };
}

/** A browser tells a page nothing of a refused handshake, so the reason goes in a close frame. */
function turnAway(socket: WebSocket): void {
  socket.on('error', () => {});
  socket.close(
    1013,
    `This inspector is open in ${MAX_VIEWERS} other tabs, which is its limit. Close one of them.`,
  );
  const timer = setTimeout(() => socket.terminate(), TURN_AWAY_MS).unref();
  socket.once('close', () => clearTimeout(timer));
}
