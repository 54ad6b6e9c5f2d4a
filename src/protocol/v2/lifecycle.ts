import * as z from 'zod/mini';
import {
  count,
  name,
  optionalCount,
  optionalFlag,
  optionalNames,
  optionalText,
} from '../../contract/schemas/primitives.js';
import { modelDescriptor } from '../../contract/schemas/provider.js';

export const PROTOCOL_ID = 'reasonix.extension.v2';
export const PROTOCOL_VERSION = '2';

const capabilityFields = {
  namespace: name,
  kind: name,
  id: name,
  version: optionalText,
  schemaHash: optionalText,
};
const capability = z.strictObject(capabilityFields);
const requirement = z.strictObject({
  ...capabilityFields,
  versionRange: optionalText,
  optional: optionalFlag,
});

export const initializeParams = z.strictObject({
  protocolVersion: name,
  protocolId: name,
  manifest: z.strictObject({
    intercepts: optionalNames,
    replaces: optionalNames,
    providers: optionalNames,
    uiActions: optionalNames,
    capabilities: optionalNames,
    requires: z.optional(z.array(requirement)),
    provides: z.optional(z.array(capability)),
  }),
  /** UI calls echo its `sessionId` and `generation`. */
  session: z.strictObject({ sessionId: name, workspaceRoot: name, generation: count, epoch: optionalText }),
  capabilities: z.strictObject({
    contentRefs: z.boolean(),
    uiHost: z.enum(['tui', 'desktop', 'acp', 'headless']),
    protocolVersion: name,
    dependencySchemaVersion: optionalCount,
  }),
  dependencySchemaVersion: optionalCount,
});

export const initializeResult = z.strictObject({
  /** It must be `"2"`. */
  protocolVersion: name,
  /** Neither this nor `version` is compared with the manifest. */
  name,
  version: name,
  /** 0, unless it [migrates its state](services.md#migration). */
  stateSchemaVersion: count,
  /** Not used. */
  componentId: optionalText,
  /** Points in `runtime.intercepts`, or of a slot that it owns. */
  subscriptions: optionalNames,
  /** Slots in `runtime.replaces`. */
  replaces: optionalNames,
  /** Its models. Needs the capability `providers`. */
  providers: z.optional(z.array(modelDescriptor)),
  /** Needs the capability `ui`. */
  uiActions: z.optional(z.array(z.strictObject({ actionId: name, label: optionalText }))),
  /** Not used. */
  requires: z.optional(z.array(requirement)),
  /** Among the manifest's `provides`, if that has any. */
  provides: z.optional(z.array(capability)),
  // Not strict: a newer sidecar may say more here than this host knows.
  pillion: z.optional(
    z.object({
      /** Those that it takes. Unknown ones are ignored. */
      features: z.array(z.string()),
      /** The only points whose observations the sidecar wants. Without it: all that it subscribes to. */
      observes: optionalNames,
      /** With the `guard` feature: the only points at which it answers. At its others it only observes, and so is no guard. */
      intercepts: optionalNames,
      /** The kinds of event that it wants, as patterns. */
      events: z.optional(z.array(name).check(z.maxLength(256))),
    }),
  ),
});

export const initializedParams = z.strictObject({
  pillion: z.optional(
    z.object({
      /** With the `config` feature: the host's configuration for this extension. */
      config: z.optional(z.unknown()),
    }),
  ),
});

export const shutdownParams = z.strictObject({ timeoutMillis: count });
export const accepted = z.strictObject({ accepted: z.boolean() });
export const resourcesChangedParams = z.strictObject({ paths: z.array(z.string()) });
