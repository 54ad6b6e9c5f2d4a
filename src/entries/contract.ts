export { defineHookPoint } from '../contract/hook-point.js';
export type {
  Decision,
  Fold,
  HookPoint,
  HookPointOptions,
  HookPoints,
  OutcomeOf,
  PayloadInputOf,
  PayloadOf,
} from '../contract/hook-point.js';
export { defineService } from '../contract/service.js';
export type { Service, ServiceClient, ServiceMethod } from '../contract/service.js';
export { standardHooks, type StandardHooks } from '../contract/standard-hooks.js';
