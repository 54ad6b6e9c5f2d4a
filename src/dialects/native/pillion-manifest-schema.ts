import * as z from 'zod/mini';
import { globProblem } from '../../manifest/file-globs.js';
import { quote } from '../../manifest/manifest-error.js';
import { parseVersion } from '../../manifest/versions.js';
import { LONGEST_TIMER_MS } from '../../base/clock.js';
import {
  described,
  extensionName,
  label,
  milliseconds,
  notBlank,
  optional,
  priority,
  processText,
  providedFields,
  requirementFields,
  rule,
  runtimeFields,
  trimmed,
  uiHintFields,
  variableName,
  word,
} from './manifest-fields.js';

const delay = milliseconds.check(z.maximum(LONGEST_TIMER_MS));

const subscription = z.strictObject({
  point: described('The name of the hook point.', word),
  priority: optional("Its place in this point's chain, in place of the runtime's.", priority),
  required: optional(
    'Whether a failure at this point fails the call, if the extension is not required. The default is true at a guard point.',
    z.boolean(),
  ),
  timeoutMillis: optional(
    "The time for a call at this point, in place of the runtime's. 0 keeps the hook point's own.",
    milliseconds,
  ),
});

const policy = z.enum(['on-failure', 'on-reload', 'never']);
const restartOptions = z.strictObject({
  policy: optional('Restart at once, at the next reload, or only when changed or forced.', policy),
  maxRestarts: optional('The most restarts within windowMs.', z.int().check(z.minimum(0))),
  windowMs: optional('The time over which restarts are counted.', delay.check(z.minimum(1))),
  backoffMs: optional('The wait before the second restart. It doubles with each later one.', delay),
  maxBackoffMs: optional('The longest wait before a restart.', delay),
  jitter: optional(
    'Each wait is shortened at random by up to this share.',
    z.number().check(z.minimum(0), z.maximum(1)),
  ),
});

const inheritedName = variableName.check(z.regex(/^[^*]*$/, 'Name each variable: there are no wildcards.'));

const places = (what: string) =>
  optional(
    `The files and folders that it asks to ${what}. A path starts at the workspace, or with "~".`,
    z.array(processText.check(z.trim(), notBlank)),
  );
const sandbox = z.strictObject({
  read: places('read'),
  write: places('read and write'),
  network: optional('Whether it asks for the network.', z.boolean()),
});

const runtime = z.strictObject({
  command: described(
    'The program, started with no shell. "node" is the Node that runs the host, or else the one that the host names or finds; a path is relative to the extension\'s folder; any other name is found on PATH.',
    processText.check(z.trim(), notBlank),
  ),
  args: optional('Its arguments. Nothing in them is expanded.', z.array(processText.check(notBlank))),
  inheritEnv: optional(
    "The host's variables that it gets, besides a minimal set such as PATH and HOME.",
    z.array(inheritedName.check(z.trim())),
  ),
  ...runtimeFields,
  intercepts: optional(
    'The hook points that it subscribes to.',
    z.array(z.union([word, subscription], 'Expected the name of a hook point, or an object with "point".')),
  ),
  replaces: optional(
    'The slots that it claims. A slot has one owner, so claiming one makes the extension required.',
    z.array(word),
  ),
  capabilities: optional(
    'What it may offer and ask of the host, such as "providers", "ui", "state" or "workspace".',
    z.array(word),
  ),
  sandbox: optional(
    'What more it needs when it is confined. Only the host or the user grants that.',
    sandbox,
  ),
  stopFirst: optional(
    'It holds a port or a database, so a reload stops the old process before it starts the new.',
    z.boolean(),
  ),
  restart: optional(
    "What follows a crash, in place of the host's settings.",
    z.union([policy, restartOptions], 'Expected "on-failure", "on-reload", "never", or an object.'),
  ),
});

const path = processText.check(z.trim(), notBlank);
const paths = (what: string) =>
  optional(
    `${what}, as paths in the extension's folder. A "*" stands for part of one name.`,
    z.union([path, z.array(path)], 'Expected a path, or a list of paths.'),
  );

const assets = z.strictObject({
  skills: paths('Its skills'),
  agents: paths('Its agents'),
  prompts: paths('Its prompts'),
  commands: paths('Its commands'),
  themes: paths('Its theme files'),
});

/** Kinds are compared, so two spellings must not make two kinds. */
const kind = trimmed.check(
  z.regex(/^[\w-]{1,64}$/, 'Must be one word of ASCII letters, digits, dashes or underscores.'),
  z.toLowerCase(),
);

const provider = z.strictObject({
  name: described('Its name, such as "fake/echo".', word),
  kind: optional('What it provides. The default is "model".', kind),
  description: optional('What it is, in a line.', label),
  path: optional("A file or folder that belongs to it, in the extension's folder.", path),
});

const contributed = z.union(
  [z.literal('*'), z.array(trimmed.check(notBlank)), z.record(z.string(), z.record(z.string(), z.unknown()))],
  'Expected a list of ids, descriptors by id, or "*" for any.',
);

const leastVersion = trimmed.check(
  rule((text) => (parseVersion(text) ? undefined : `${quote(text)} is not one version, such as "1.2.0".`)),
);

export const pillionManifest = z.strictObject({
  $schema: optional('Where an editor finds this schema.', z.string()),
  manifestVersion: optional('The version of this format.', z.literal(1)),
  name: described("The extension's id.", extensionName),
  version: optional("The extension's version: any text, kept as one plain line.", label),
  description: optional('What it does: any text, kept as one plain line.', label),
  kind: optional(
    'Of the extensions of one kind, such as "memory", a catalog lets one run. Letter case does not count.',
    kind,
  ),
  minHostVersion: optional(
    'The oldest version of the application that it works with, such as "2.1". A catalog checks it.',
    leastVersion,
  ),
  configSchema: optional(
    'The JSON Schema that its config must fit before it is started.',
    z.record(z.string(), z.unknown()),
  ),
  uiHints: optional(
    'How a settings page should show the fields of its config, by path.',
    z.record(word, z.strictObject(uiHintFields)),
  ),
  assets: optional('The files that it offers the host.', assets),
  providers: optional('What it offers, for lists that are made without running it.', z.array(provider)),
  contributes: optional(
    'All that it may contribute, by kind, such as "tools": a list of ids, descriptors by id, or "*" for any.',
    z.record(word, contributed),
  ),
  runtime: optional('The process to run. Without it, nothing runs.', runtime),
  provides: optional('What other extensions may require of it.', z.array(z.strictObject(providedFields))),
  requires: optional('What must be running before it starts.', z.array(z.strictObject(requirementFields))),
  files: optional(
    'Globs of the files whose change restarts it, in place of the default set. A leading "!" leaves files out.',
    z.array(trimmed.check(rule(globProblem))),
  ),
});

export type PillionManifest = z.output<typeof pillionManifest>;

/** The content of schema/pillion.schema.json. */
export function pillionJsonSchema(): object {
  const { $schema, ...rules } = z.toJSONSchema(pillionManifest, { target: 'draft-7', io: 'input' });
  return {
    $schema,
    title: 'pillion.json',
    description: 'The manifest of a Pillion extension.',
    // These two keep VS Code from marking what the reader accepts.
    allowComments: true,
    allowTrailingCommas: true,
    ...rules,
  };
}
