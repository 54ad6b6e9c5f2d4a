/**
 * Pillion's additions to the v2 wire. Plain peers decode strictly, so each is negotiated: the host
 * lists its own in `FEATURES_VARIABLE`, and a sidecar that sees the variable names those that it
 * takes in its initialize result.
 */
export const features = {
  scope: 'Calls carry `pillion.scope` and `pillion.meta`; calls to the host name their `pillion.cause`.',
  patch: 'A `replace` decision may give a `patch` of top-level fields in place of the whole payload.',
  cancel: 'The host sends `pillion/cancel` when it gives up on a request.',
  credit: 'A stream sends chunks only while it has credit, which `pillion/stream/credit` renews.',
  batch: 'Chunks that are ready together may share a frame, `pillion/stream/chunks`.',
  request:
    'A model request arrives whole, in streams and at hook points, and a stream may have `warning` chunks, `argsDelta`, `cacheWriteTokens` and `retryAfterMs`.',
  points: 'The sidecar takes hook points beyond the protocol’s 17.',
  inline: 'Payloads travel inline up to 64 KiB short of the frame limit, and only then as references.',
  observe: 'Observations arrive as `pillion/observe` requests, answered once they are handled.',
  config: "`extension/initialized` carries the host's `pillion.config` for this extension.",
  health: 'The host probes with `pillion/health`.',
  log: 'The sidecar sends structured logs as `pillion/log`.',
  services: "The sidecar calls the host's services through `pillion/service/call`.",
  state: 'The host asks for `pillion/state/migrate` when stored state has another schema version.',
  contributions: 'The host asks for `pillion/offer` after the handshake, and invokes what that announces.',
  guard:
    'The handshake and the answer to `pillion/offer` list in `intercepts` where the sidecar answers, and does not only observe.',
  progress: 'The sidecar sends `pillion/progress` for an invoke that has `pillion.progress`.',
  trace: 'While the host is traced, calls carry their W3C trace context in `pillion.trace`.',
  events: 'Events of the bus arrive as `pillion/event` requests, for the kinds that the handshake lists.',
} as const;

export type Feature = keyof typeof features;

/** Holds the host's features, separated by commas. */
export const FEATURES_VARIABLE = 'PILLION_FEATURES';

/** Holds the extension's data folder, in every dialect. */
export const DATA_DIR_VARIABLE = 'PILLION_DATA_DIR';
