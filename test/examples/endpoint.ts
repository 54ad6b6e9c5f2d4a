import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export type Reply = (response: ServerResponse) => void;

export const event = (data: unknown) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
export const delta = (its: object) => ({ choices: [{ index: 0, delta: its }] });
export const finish = (reason: string) => ({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
export const opened = (response: ServerResponse) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' });
export const streams =
  (...events: unknown[]): Reply =>
  (response) =>
    opened(response).end(events.map(event).join(''));

/** A loopback server that gives each request the next of `replies`. */
export async function startEndpoint(...replies: Reply[]) {
  const requests: { url?: string; headers: IncomingHttpHeaders; body: unknown }[] = [];
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      requests.push({ url: request.url, headers: request.headers, body });
      replies.shift()!(response);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(close);
  return { baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1/`, requests, replies };
}
