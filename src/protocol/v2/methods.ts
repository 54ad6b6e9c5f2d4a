import type * as z from 'zod/mini';
import type { Feature } from './features.js';
import * as additions from './additions.js';
import * as contributions from '../../contract/schemas/contributions.js';
import * as intercept from './intercept.js';
import * as lifecycle from './lifecycle.js';
import { empty } from '../../contract/schemas/primitives.js';
import * as provider from '../../contract/schemas/provider.js';
import * as ui from '../../contract/schemas/ui.js';

export interface MethodSpec {
  readonly sender: 'host' | 'extension';
  readonly params: z.ZodMiniType;
  /** A method without a result is a notification. */
  readonly result?: z.ZodMiniType;
  /** An addition is used only where its feature was negotiated. */
  readonly feature?: Feature;
}

/** Every method of the native wire, declared once for the host and the SDK. */
export const methods = {
  /** The host's first message. Each list in the result must stay within the manifest. */
  'extension/initialize': {
    sender: 'host',
    params: lifecycle.initializeParams,
    result: lifecycle.initializeResult,
  },
  /** The host has accepted the handshake. From now on the sidecar may send. */
  'extension/initialized': { sender: 'host', params: lifecycle.initializedParams },
  /** Asks the sidecar to finish and exit within `timeoutMillis`. */
  'extension/shutdown': { sender: 'host', params: lifecycle.shutdownParams, result: lifecycle.accepted },
  /** Asks for a decision at a hook point. */
  'extension/intercept': {
    sender: 'host',
    params: intercept.interceptParams,
    result: intercept.interceptResult,
  },
  /** Tells an observer a hook point's final payload. */
  'extension/event': { sender: 'host', params: intercept.eventParams },
  /** Sent by `host.resourcesChanged(paths)`. */
  'extension/resources/changed': { sender: 'host', params: lifecycle.resourcesChangedParams },
  /** Asks for models beyond those of the handshake. */
  'extension/provider/catalog': { sender: 'host', params: empty, result: provider.catalogResult },
  /** Opens a model's stream. Answer, send chunks, then one end. */
  'extension/provider/stream/open': {
    sender: 'host',
    params: provider.streamOpenParams,
    result: lifecycle.accepted,
  },
  /** The host wants no more of this stream. */
  'extension/provider/stream/cancel': {
    sender: 'host',
    params: provider.streamCancelParams,
    result: provider.streamCancelResult,
  },
  'extension/provider/stream/chunk': { sender: 'extension', params: provider.streamChunkParams },
  'extension/provider/stream/end': { sender: 'extension', params: provider.streamEndParams },
  /** A person ran one of the sidecar's `uiActions`. */
  'extension/ui/action': { sender: 'host', params: ui.uiActionParams, result: ui.uiActionResult },
  /** A person submitted a form that the sidecar published. */
  'extension/ui/submit': { sender: 'host', params: ui.uiSubmitParams, result: lifecycle.accepted },
  /** Shows a surface. [UI](ui.md) has the payload of each kind. */
  'host/ui/publish': { sender: 'extension', params: ui.uiPublishParams, result: lifecycle.accepted },
  /** Asks a person a question. The payload is a form. */
  'host/ui/request': { sender: 'extension', params: ui.uiRequestParams, result: ui.uiRequestResult },
  /** Reads one page of a payload that arrived as a reference. */
  'host/content/read': {
    sender: 'extension',
    params: intercept.contentReadParams,
    result: intercept.contentReadResult,
  },

  /** The host has given up on its request with this `id`, which then needs no answer. */
  'pillion/cancel': { sender: 'host', params: additions.cancelParams, feature: 'cancel' },
  /**
   * Adds `bytes` to a stream's credit. Each line of chunks costs its bytes, and a chunk may be sent while any credit
   * is left. An end is free.
   */
  'pillion/stream/credit': { sender: 'host', params: additions.streamCreditParams, feature: 'credit' },
  /** In place of as many `extension/provider/stream/chunk`, numbered on from `seq`. */
  'pillion/stream/chunks': { sender: 'extension', params: additions.streamChunksParams, feature: 'batch' },
  /** In place of `extension/event`, up to 16 at a time. Answer once it is handled: `flush()` waits for that. */
  'pillion/observe': { sender: 'host', params: intercept.eventParams, result: empty, feature: 'observe' },
  /**
   * An event of the [bus](events.md), of a kind in the handshake's `pillion.events`. One comes at a time. To
   * publish, call the service `bus`, method `publish`, with `{ kind, payload? }`.
   */
  'pillion/event': { sender: 'host', params: additions.busEventParams, result: empty, feature: 'events' },
  /** The host's [probe](lifecycle.md#health). */
  'pillion/health': { sender: 'host', params: empty, result: additions.healthResult, feature: 'health' },
  /** Sent when stored state has another schema version than the handshake's. */
  'pillion/state/migrate': {
    sender: 'host',
    params: additions.stateMigrateParams,
    result: additions.stateMigrateResult,
    feature: 'state',
  },
  /** Follows `extension/initialized`. The answer must stay within the manifest's `contributes`. */
  'pillion/offer': {
    sender: 'host',
    params: empty,
    result: contributions.offerResult,
    feature: 'contributions',
  },
  /** Runs an operation of a contribution. Refuse with `invalid_params` an input that no handler was given. */
  'pillion/invoke': {
    sender: 'host',
    params: contributions.invokeParams,
    result: contributions.invokeResult,
    feature: 'contributions',
  },
  /** Runs an operation that streams. It goes on as a model's stream does, each `chunk` being `{ value }`. */
  'pillion/invoke/stream': {
    sender: 'host',
    params: contributions.invokeStreamParams,
    result: lifecycle.accepted,
    feature: 'contributions',
  },
  /** How far the `pillion/invoke` with this `id` has come. */
  'pillion/progress': { sender: 'extension', params: contributions.progressParams, feature: 'progress' },
  'pillion/log': { sender: 'extension', params: additions.logParams, feature: 'log' },
  /**
   * Calls a [service](services.md) of the host. A refusal has `data.pillion: { code, hint }`. State is the
   * service `state`: `get { key }`, `set { key, value }`, `delete { key }`, `keys {}` and `swap { key, expected?,
   * value }`.
   */
  'pillion/service/call': {
    sender: 'extension',
    params: additions.serviceCallParams,
    result: additions.serviceCallResult,
    feature: 'services',
  },
} as const satisfies Record<string, MethodSpec>;

type Methods = typeof methods;
export type Method = keyof Methods;
export type RequestMethod = { [M in Method]: Methods[M] extends { result: unknown } ? M : never }[Method];
export type NotificationMethod = Exclude<Method, RequestMethod>;
export type ParamsOf<M extends Method> = z.output<Methods[M]['params']>;
export type ResultOf<M extends RequestMethod> = z.output<Methods[M]['result']>;
