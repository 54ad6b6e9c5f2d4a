import type { JSONRPCMessage, JSONRPCRequest, JSONRPCResponse } from '@modelcontextprotocol/client';
import type { Ask } from './oauth/sign-in.js';

/** One session with the server, by one transport. */
export interface Channel {
  /** Once set, the session is over, and the next request needs another. */
  readonly isLost: boolean;
  /** Rejects as soon as no answer can come any more. */
  request(message: JSONRPCRequest, exchange: Exchange): Promise<JSONRPCResponse>;
  /** For a notification, or an answer to the server. */
  send(message: JSONRPCMessage): Promise<void>;
  /** Ends the session. It never rejects. */
  close(): Promise<void>;
  protocolVersion: string | undefined;
}

export interface Exchange {
  readonly signal: AbortSignal;
  readonly headers?: Record<string, string>;
  readonly ask?: Ask;
}

export interface Listener {
  /** A request or a notification of the server's. `related` is the request on whose stream it came. */
  message(message: JSONRPCMessage, related?: JSONRPCRequest): void;
  /** The server has forgotten the session while nothing was asked of it. */
  forgotten(): void;
}

/** The server has refused a request unread, since it does not know the session. */
export class SessionLostError extends Error {}
