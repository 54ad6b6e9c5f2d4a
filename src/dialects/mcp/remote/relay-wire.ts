// What the relay and its host agree on beyond MCP over stdio.
import type { RemoteServer } from '../config/entry.js';

/** It holds the settings as JSON. A command line would show their secrets to every user of the machine. */
export const SETTINGS_VARIABLE = 'PILLION_MCP_RELAY';

export interface RelaySettings {
  readonly name: string;
  /** With its variables filled in. */
  readonly server: RemoteServer;
  readonly tokenFile: string;
  /** What a person runs to sign in, for the error where nobody can be asked. */
  readonly loginCommand?: string;
}

/** In the `_meta` of a request to the host: the id of the host's own request that brought it about. */
export const RELATED_REQUEST = 'pillion/relatedRequest';

/** A request to the relay itself: sign in anew, whatever is stored. */
export const LOGIN_METHOD = 'pillion/login';

/** The code of the relay's own errors. It lies outside the ranges that JSON-RPC and MCP keep for themselves. */
export const RELAY_ERROR = -31000;

/** The `data` of such an error. */
export interface RelayErrorData {
  readonly reason: 'unreachable' | 'http' | 'interrupted' | 'protocol' | 'sign-in';
  readonly hint: string;
  readonly status?: number;
}
