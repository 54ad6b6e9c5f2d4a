import * as z from 'zod/mini';
import { APPLICATION_NAME } from '../base/home.js';
import { linkToHost, type Linkable } from '../ports/host-link.js';
import { runSettingsFields } from '../ports/run-settings.js';
import { dialects } from '../dialects/dialects.js';
import { LONGEST_TIMER_MS } from '../base/clock.js';
import { hookPointFields } from '../contract/hook-point.js';
import type { ConflictRule, Kind, Operation } from '../contract/kind.js';
import { isRecord } from '../base/json.js';
import { callable, json, options, text } from '../base/options.js';

const ms = z.int().check(z.minimum(0), z.maximum(LONGEST_TIMER_MS));
const positive = z.int().check(z.minimum(1));
const positiveMs = ms.check(z.minimum(1));
const schema = z.custom(
  (value) => typeof (value as { '~standard'?: unknown })?.['~standard'] === 'object',
  'expected a zod schema, or any Standard Schema',
);

const restart = options({
  policy: z.enum(['on-failure', 'on-reload', 'never']),
  maxRestarts: z.int().check(z.minimum(0)),
  windowMs: positiveMs,
  backoffMs: ms,
  maxBackoffMs: ms,
  jitter: z.number().check(z.minimum(0), z.maximum(1)),
});

const dialectFields = Object.fromEntries(
  dialects.flatMap(({ entryFields = {} }) => Object.entries(entryFields)),
);
const isInline = (given: object) => 'id' in given && Object.keys(dialectFields).some((name) => name in given);

const entry = options({
  ...dialectFields,
  id: text,
  path: text,
  required: z.boolean(),
  priority: z.int(),
  config: json,
  env: z.record(text, z.string()),
  restart,
  source: text,
  ...runSettingsFields,
}).check(
  z.refine((given) => given.path !== undefined || isInline(given), {
    path: ['path'],
    message: 'is required',
  }),
  z.refine((given) => given.path === undefined || given.id === undefined, {
    path: ['id'],
    message: 'cannot stand beside "path", whose manifest gives the id',
  }),
);

const extensions = z.array(
  z.pipe(
    z.transform((item) => (typeof item === 'string' ? { path: item } : item)),
    entry as z.ZodMiniType,
  ),
);

const hookPoint = options(
  {
    ...Object.fromEntries([...hookPointFields, 'tool'].map((field) => [field, z.unknown()])),
    guard: z.boolean(),
  },
  {
    payload: schema,
    decisions: z.array(
      z.enum(['replace', 'block', 'allow', 'deny']),
      'is missing: declare the point with defineHookPoint',
    ),
    timeoutMs: positiveMs,
  },
);

/** So that a new field of a kind does not compile until it has a check. */
type Checks<T, Apart extends keyof T = never> = Record<Exclude<keyof T, Apart>, z.core.$ZodType>;

const kind = options(
  {
    noun: text,
    idField: text,
    defaultOperation: z.string(),
    options: schema,
    conflicts: options({
      normalize: callable,
      aliases: callable,
      reserved: callable,
      overlap: callable,
      shared: z.boolean(),
      exclusive: z.boolean(),
      choice: callable,
      slot: text,
    } satisfies Checks<ConflictRule>),
    offers: callable,
    lookup: callable,
    authorize: callable,
    around: callable,
    isTool: z.boolean(),
    passes: callable,
    callbacks: z.record(text, z.looseObject({ input: schema, answer: callable })),
    lifecycle: options(
      { input: callable } satisfies Checks<NonNullable<Kind['lifecycle']>, 'start' | 'stop'>,
      { start: text, stop: text },
    ),
  } satisfies Checks<Kind, 'descriptor' | 'operations'>,
  {
    descriptor: schema,
    operations: z.record(
      text,
      options(
        {
          streams: z.boolean(),
          timeoutMs: positiveMs,
          optional: z.boolean(),
          schemaField: text,
        } satisfies Checks<Operation, 'input' | 'output'>,
        { input: schema, output: schema },
      ),
      'expected an object of operations by name, which may be {}',
    ),
  },
);

const toolFields = options(
  {
    description: z.string(),
    label: z.string(),
    input: z.unknown(),
    parameters: z.unknown(),
    readOnly: z.boolean(),
    optional: z.boolean(),
  },
  { run: callable },
);
/** The other fields of a class's instance are its own state. */
const tool = z.pipe(
  z.transform((it) => (isRecord(it) && it.constructor !== Object ? { run: it.run } : it)),
  toolFields as z.ZodMiniType,
);

const service = z
  .looseObject({
    service: z.looseObject({
      name: text,
      capability: text,
      methods: z.record(text, z.looseObject({ params: schema, result: schema })),
    }),
    handlers: z.looseObject({}),
    actors: z.optional(z.array(z.looseObject({ getSnapshot: callable }))),
  })
  .check(
    z.superRefine(({ service: { methods }, handlers }, context) => {
      for (const method of Object.keys(methods).filter((name) => typeof handlers[name] !== 'function')) {
        context.addIssue({ code: 'custom', path: ['handlers', method], message: 'expected a function' });
      }
    }),
  );

export const hostOptionsSchema = options({
  extensions,
  catalog: z.custom(
    (value) => typeof (value as Linkable | null)?.[linkToHost] === 'function',
    'expected what createCatalog returns',
  ),
  inheritEnv: z.union([z.literal('all'), z.array(text)], 'expected a list of names, or "all"'),
  name: z.string().check(z.regex(APPLICATION_NAME, 'must be usable as the name of a folder')),
  home: text,
  workspaceRoot: text,
  workspace: options({
    waitMs: ms,
    leaseFolder: text,
    allowProtected: z.array(text),
    checkpoints: options({ keep: positive, maxBytes: positive }),
  }),
  hooks: z.record(text, hookPoint),
  kinds: z.record(text, kind, 'expected an object of kinds by name, such as { ...standardKinds, exporters }'),
  contributions: z.record(text, z.unknown()),
  tools: z.record(text, tool, 'expected an object of tools by name'),
  providers: z.record(text, z.looseObject({ stream: callable })),
  services: z.array(service),
  ui: options({ ask: callable }),
  ...Object.fromEntries(dialects.flatMap(({ option }) => (option ? [[option.name, option.schema]] : []))),
  timeouts: options({
    startMs: positiveMs,
    graceMs: ms,
    drainMs: ms,
    shutdownMs: ms,
    streamIdleMs: positiveMs,
    actionMs: positiveMs,
  }),
  parallelStarts: positive,
  ...runSettingsFields,
  restart,
  health: options({ intervalMs: ms, timeoutMs: positiveMs }),
  watch: z.union([z.boolean(), options({ debounceMs: ms })], 'expected true, false or { debounceMs }'),
  node: text,
  launcher: callable,
  clock: z.looseObject({ setTimeout: callable, clearTimeout: callable, now: z.optional(callable) }),
  audit: z.union(
    [z.boolean(), options({ path: text, maxBytes: positive, keep: positive.check(z.maximum(1000)) })],
    'expected true, false or { path, maxBytes, keep }',
  ),
  inspect: z.union([callable, z.looseObject({ next: callable })], 'expected a function or an observer'),
}).check(
  z.refine((given) => given.extensions !== undefined, {
    path: ['extensions'],
    message: 'is required: a list of folders',
  }),
);

export const reloadOptionsSchema = options({
  extensions,
  force: z.union([z.boolean(), z.array(text)], 'expected true, or a list of extension ids'),
  dryRun: z.boolean(),
});
