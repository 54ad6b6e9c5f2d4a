import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { causeOf, signInFailed } from '../failures.js';

export interface Callback {
  readonly url: string;
  readonly state: string;
  /** The query of the first visit that has the right state. */
  readonly received: Promise<URLSearchParams>;
  close(): void;
}

/** Listens on loopback for the browser to come back from the authorization server. */
export async function listenForCallback(redirectUri?: string): Promise<Callback> {
  const url = new URL(redirectUri ?? 'http://127.0.0.1:0/callback');
  const state = randomUUID();
  const server = createServer();
  const received = new Promise<URLSearchParams>((resolve) =>
    server.on('request', (request, response) => {
      const visit = URL.parse(request.url ?? '', url.href);
      response.setHeader('content-type', 'text/plain; charset=utf-8').setHeader('connection', 'close');
      if (visit?.pathname !== url.pathname || visit.searchParams.get('state') !== state)
        return void response.writeHead(400).end('This is not the sign-in that is being waited for.');
      const outcome = visit.searchParams.has('code')
        ? 'The sign-in was received.'
        : 'The sign-in was refused.';
      response.end(`${outcome} You can close this page.`);
      resolve(visit.searchParams);
    }),
  );
  server.listen(Number(url.port || 80), url.hostname === '[::1]' ? '::1' : '127.0.0.1');
  await once(server, 'listening').catch((thrown: unknown) => {
    throw signInFailed(
      `The sign-in cannot listen on ${url.host}: ${causeOf(thrown)}.`,
      'End the program that has this port, or give the entry another "callbackPort".',
    );
  });
  url.port = String((server.address() as AddressInfo).port);
  // A registered address is compared as text, so it goes as it was written.
  return { url: redirectUri ?? url.href, state, received, close: () => void server.close() };
}
