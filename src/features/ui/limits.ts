import { KiB, MiB } from '../../base/limits.js';

/** Each is for one process of one extension. */
export const uiLimits = {
  /** One surface or question, as JSON. */
  payloadBytes: 64 * KiB,
  /** Of a surface id, an action id or a field key. */
  idLength: 256,
  surfacesPerScope: 64,
  /** In all scopes together. Beyond either, the scoped surface that was published longest ago goes. */
  surfaces: 4096,
  storedBytes: 16 * MiB,
  publishesPerSecond: 500,
  /** A publish counts once for each this much, since cleaning its text is what takes the time. */
  bytesPerPublish: 4 * KiB,
  /** And once more for this many fields, options and actions: each is cleaned by itself, however short. */
  itemsPerPublish: 32,
  /** Kept for a front end that has yet to connect. Beyond it, the oldest goes. */
  unseenNotifications: 50,
  /** More than the SDK sends at a time, and few enough to leave room for other requests. */
  openQuestions: 32,
} as const;
