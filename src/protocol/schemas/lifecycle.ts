import * as z from 'zod/mini';
import { count, name, optionalCount, optionalFlag, optionalNames, optionalText } from './primitives.js';
import { modelDescriptor } from './provider.js';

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
  protocolVersion: name,
  name,
  version: name,
  stateSchemaVersion: count,
  componentId: optionalText,
  subscriptions: optionalNames,
  replaces: optionalNames,
  providers: z.optional(z.array(modelDescriptor)),
  uiActions: z.optional(z.array(z.strictObject({ actionId: name, label: optionalText }))),
  requires: z.optional(z.array(requirement)),
  provides: z.optional(z.array(capability)),
  // Not strict: a newer sidecar may say more here than this host knows.
  pillion: z.optional(
    z.object({
      features: z.array(z.string()),
      /** The only points whose observations the sidecar wants. Without it: all that it subscribes to. */
      observes: optionalNames,
      /** The kinds of event that it wants, as patterns. */
      events: z.optional(z.array(name).check(z.maxLength(256))),
    }),
  ),
});

export const initializedParams = z.strictObject({
  pillion: z.optional(z.object({ config: z.optional(z.unknown()) })),
});

export const shutdownParams = z.strictObject({ timeoutMillis: count });
export const accepted = z.strictObject({ accepted: z.boolean() });
export const resourcesChangedParams = z.strictObject({ paths: z.array(z.string()) });
