import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export type Admission =
  | { readonly path: string; readonly refusal?: undefined }
  | { readonly refusal: string };

const digest = (text: string) => hash('sha256', text, 'buffer');
const hostHeader = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d{1,5})?$/i;

/** Decides who gets in. Every request and every socket passes here. */
export class Gate {
  /** The first segment of every path, so that the page's relative URLs carry it too. */
  readonly token = randomBytes(24).toString('base64url');
  readonly #names: ReadonlySet<string>;

  constructor(names: readonly string[]) {
    this.#names = new Set(['localhost', '127.0.0.1', '::1', ...names].map((name) => name.toLowerCase()));
  }

  /** `path` is what follows the token, without the query. */
  admit({ headers: { host = '', origin }, url = '', socket }: IncomingMessage): Admission {
    // A name that is not ours is how a web page would reach a local port (DNS rebinding). The port may
    // differ from ours, as it does behind a tunnel.
    const [, address, plainName] = hostHeader.exec(host) ?? [];
    const name = (address ?? plainName)?.toLowerCase();
    if (
      name === undefined ||
      !(this.#names.has(name) || name === socket.localAddress?.replace(/^::ffff:/, ''))
    )
      return { refusal: 'The inspector does not answer to this host name. Add it to allowedHosts.' };
    if (origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`)
      return { refusal: 'The inspector answers only its own page.' };

    const [, token = '', path = ''] = /^\/([^/?]*)([^?]*)/.exec(url) ?? [];
    return timingSafeEqual(digest(token), digest(this.token))
      ? { path }
      : { refusal: 'Open the whole URL that the host printed. It changes each time the inspector starts.' };
  }
}

/** @param host A `Host` header that the gate has admitted. Safari does not count a WebSocket as `'self'`. */
export function safetyHeaders(host?: string): Record<string, string> {
  const allowed = [
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "worker-src 'self'",
    // A policy has no way to name an IPv6 address.
    host?.startsWith('[') ? "connect-src 'self'" : `connect-src 'self' ws://${host}`,
  ];
  const policy = [
    "default-src 'none'",
    ...(host ? allowed : []),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ];
  return {
    'Content-Security-Policy': policy.join('; '),
    'Cache-Control': 'no-store',
    'Cross-Origin-Opener-Policy': 'same-origin',
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'no-referrer',
    'X-Content-Type-Options': 'nosniff',
    'X-Frame-Options': 'DENY',
  };
}
