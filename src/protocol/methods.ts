import type * as z from 'zod/mini';
import type { Feature } from './features.js';
import * as additions from './schemas/additions.js';
import * as contributions from './schemas/contributions.js';
import * as intercept from './schemas/intercept.js';
import * as lifecycle from './schemas/lifecycle.js';
import { empty } from './schemas/primitives.js';
import * as provider from './schemas/provider.js';
import * as ui from './schemas/ui.js';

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
  'extension/initialize': {
    sender: 'host',
    params: lifecycle.initializeParams,
    result: lifecycle.initializeResult,
  },
  'extension/initialized': { sender: 'host', params: lifecycle.initializedParams },
  'extension/shutdown': { sender: 'host', params: lifecycle.shutdownParams, result: lifecycle.accepted },
  'extension/intercept': {
    sender: 'host',
    params: intercept.interceptParams,
    result: intercept.interceptResult,
  },
  'extension/event': { sender: 'host', params: intercept.eventParams },
  'extension/resources/changed': { sender: 'host', params: lifecycle.resourcesChangedParams },
  'extension/provider/catalog': { sender: 'host', params: empty, result: provider.catalogResult },
  'extension/provider/stream/open': {
    sender: 'host',
    params: provider.streamOpenParams,
    result: lifecycle.accepted,
  },
  'extension/provider/stream/cancel': {
    sender: 'host',
    params: provider.streamCancelParams,
    result: provider.streamCancelResult,
  },
  'extension/provider/stream/chunk': { sender: 'extension', params: provider.streamChunkParams },
  'extension/provider/stream/end': { sender: 'extension', params: provider.streamEndParams },
  'extension/ui/action': { sender: 'host', params: ui.uiActionParams, result: ui.uiActionResult },
  'extension/ui/submit': { sender: 'host', params: ui.uiSubmitParams, result: lifecycle.accepted },
  'host/ui/publish': { sender: 'extension', params: ui.uiPublishParams, result: lifecycle.accepted },
  'host/ui/request': { sender: 'extension', params: ui.uiRequestParams, result: ui.uiRequestResult },
  'host/content/read': {
    sender: 'extension',
    params: intercept.contentReadParams,
    result: intercept.contentReadResult,
  },

  'pillion/cancel': { sender: 'host', params: additions.cancelParams, feature: 'cancel' },
  'pillion/stream/credit': { sender: 'host', params: additions.streamCreditParams, feature: 'credit' },
  'pillion/observe': { sender: 'host', params: intercept.eventParams, result: empty, feature: 'observe' },
  'pillion/event': { sender: 'host', params: additions.busEventParams, result: empty, feature: 'events' },
  'pillion/health': { sender: 'host', params: empty, result: additions.healthResult, feature: 'health' },
  'pillion/state/migrate': {
    sender: 'host',
    params: additions.stateMigrateParams,
    result: additions.stateMigrateResult,
    feature: 'state',
  },
  'pillion/offer': {
    sender: 'host',
    params: empty,
    result: contributions.offerResult,
    feature: 'contributions',
  },
  'pillion/invoke': {
    sender: 'host',
    params: contributions.invokeParams,
    result: contributions.invokeResult,
    feature: 'contributions',
  },
  'pillion/invoke/stream': {
    sender: 'host',
    params: contributions.invokeStreamParams,
    result: lifecycle.accepted,
    feature: 'contributions',
  },
  'pillion/log': { sender: 'extension', params: additions.logParams, feature: 'log' },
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
