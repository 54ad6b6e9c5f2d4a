import * as z from 'zod/mini';
import { quote } from '../../manifest/manifest-error.js';
import { wireHooks } from '../../contract/standard-hooks.js';
import { suggest } from '../../base/suggest.js';
import {
  extensionName,
  label,
  notBlank,
  processText,
  providedFields,
  requirementFields,
  rule,
  runtimeFields,
  trimmed,
} from './manifest-fields.js';

const text = z.optional(trimmed);
const flag = z.optional(z.boolean());
const texts = z.optional(z.array(z.string()));
const textMap = z.optional(z.record(z.string(), z.string()));

const namedSlots = new Set(Object.values(wireHooks).flatMap(({ slot }) => slot ?? []));

function slotProblem(slot: string): string | undefined {
  if (namedSlots.has(slot) || /^(?:tool:\S+|provider:(?:plugin\/[^/]+\/)?[^/]+\/[^/]+)$/.test(slot))
    return undefined;
  const forms = ['tool:<name>', 'provider:<name>/<model>', 'provider:plugin/<plugin>/<name>/<model>'];
  return `Unknown slot ${quote(slot)}. ${suggest(slot, [...namedSlots, ...forms])}`;
}

const runtime = z.strictObject({
  command: processText.check(z.trim(), notBlank),
  args: z.optional(z.array(processText.check(notBlank))),
  ...runtimeFields,
  intercepts: z.optional(z.array(z.enum(Object.keys(wireHooks)))),
  replaces: z.optional(z.array(z.string().check(rule(slotProblem)))),
  capabilities: z.optional(z.array(z.enum(['interceptors', 'strategies', 'providers', 'ui']))),
});

const pathList = z.optional(
  z.union(
    [z.string(), z.array(z.union([z.string(), z.strictObject({ path: text })], 'Expected a path.'))],
    'Expected a path, or a list of paths.',
  ),
);

const commandHook = z.strictObject({
  match: text,
  command: text,
  args: texts,
  contextFile: text,
  shellCommand: flag,
  shell: text,
  async: flag,
  payloadFormat: text,
  description: text,
  timeout: z.optional(z.int()),
  cwd: text,
  env: textMap,
});

const mcpServer = z.strictObject({
  type: text,
  command: text,
  args: texts,
  env: textMap,
  url: text,
  headers: textMap,
  auto_start: flag,
  tier: text,
  display_name: text,
  description: text,
  imported: flag,
});

/** Legal at the root as well as under `contributes`. */
const contributedAnywhere = {
  skills: pathList,
  commands: pathList,
  hooks: z.optional(z.record(z.string().check(notBlank), z.array(commandHook))),
  mcpServers: z.optional(z.record(extensionName, mcpServer)),
};

export const reasonixManifest = z.strictObject({
  $schema: text,
  apiVersion: z.literal('reasonix.io/plugin/v2'),
  name: extensionName,
  version: z.optional(label),
  description: z.optional(label),
  homepage: text,
  repository: text,
  provides: z.optional(z.array(z.strictObject({ ...providedFields, versionRange: text, optional: flag }))),
  requires: z.optional(z.array(z.strictObject(requirementFields))),
  runtime: z.optional(runtime),
  contributes: z.optional(
    z.strictObject({ ...contributedAnywhere, agents: pathList, prompts: pathList, themes: pathList }),
  ),
  ...contributedAnywhere,
});

export type CommandHook = z.output<typeof commandHook>;
export type ReasonixManifest = z.output<typeof reasonixManifest>;
