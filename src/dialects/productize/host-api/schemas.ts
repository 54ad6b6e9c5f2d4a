// Params are read as Productize's host reads them: an unknown key is refused, a key's case does not matter,
// and what is null or missing is its type's zero. Whether a zero will do is checked afterwards, by field.
import * as z from 'zod/mini';
import { isBase64 } from '../../../base/base64.js';
import { flag, nested, struct as anyKeys, text, whole } from '../decoding.js';

const struct = <Shape extends z.core.$ZodShape>(shape: Shape) => anyKeys(shape, 'refuse');
const word = z._default(z.string().check(z.trim()), '');
const texts = z._default(z.array(z.string()), () => []);

const bytes = z.pipe(
  z
    .pipe(
      text,
      // Tools that write base64 wrap it into lines.
      z.transform((encoded) => encoded.replaceAll(/[\r\n]/g, '')),
    )
    .check(z.refine(isBase64, 'Expected base64, in the standard alphabet and padded.')),
  z.transform((encoded): Uint8Array => Buffer.from(encoded, 'base64')),
);

const runFields = {
  workspace_root: word,
  name: word,
  round: whole,
  provider: word,
  pr: word,
  reviews_dir: word,
  tasks_dir: word,
  auto_commit: flag,
  concurrent: whole,
  batch_size: whole,
  ide: word,
  model: word,
  add_dirs: texts,
  tail_lines: whole,
  reasoning_effort: word,
  access_mode: word,
  mode: word,
  output_format: word,
  verbose: flag,
  /** Compozy's alone. */
  tui: z.optional(z.boolean()),
  persist: flag,
  run_id: word,
  prompt_text: text,
  prompt_file: word,
  read_prompt_stdin: flag,
  include_completed: flag,
  include_resolved: flag,
  timeout_ms: whole,
  max_retries: whole,
  retry_backoff_multiplier: z._default(z.number(), 0),
};

const batch = struct({
  name: word,
  round: whole,
  provider: word,
  pr: word,
  reviews_dir: word,
  batch_groups: z._default(
    z.record(
      z.string(),
      z.pipe(
        z.nullable(z.array(struct({ name: text, abs_path: text, content: text, code_file: text }))),
        z.transform((entries) => entries ?? []),
      ),
    ),
    () => ({}),
  ),
  auto_commit: flag,
  mode: word,
  memory: z.optional(
    struct({
      directory: text,
      workflow_path: text,
      task_path: text,
      workflow_needs_compaction: flag,
      task_needs_compaction: flag,
    }),
  ),
});

export const params = {
  subscribe: struct({ kinds: texts }),
  publishEvent: struct({ kind: word, payload: z.optional(z.unknown()) }),
  listTasks: struct({ workflow: word }),
  getTask: struct({ workflow: word, number: whole }),
  createTask: struct({
    workflow: word,
    title: word,
    body: word,
    frontmatter: nested(struct({ status: word, type: word, complexity: word, dependencies: texts })),
    update_index: flag,
  }),
  startRun: struct({ runtime: nested(struct(runFields)) }),
  readArtifact: struct({ path: word }),
  writeArtifact: struct({ path: word, content: bytes }),
  renderPrompt: struct({ template: word, params: nested(batch) }),
  readMemory: struct({ workflow: word, task_file: word }),
  writeMemory: struct({ workflow: word, task_file: word, content: text, mode: word }),
};

const task = z.object({
  workflow: z.string(),
  number: z.int(),
  path: z.string(),
  status: z.string(),
  title: z.optional(z.string()),
  type: z.optional(z.string()),
  complexity: z.optional(z.string()),
  dependencies: z.optional(z.array(z.string())),
  body: z.optional(z.string()),
});
const written = z.object({ path: z.string(), bytes_written: z.int() });

export const results = {
  subscribe: z.object({ subscription_id: z.string() }),
  publishEvent: z.object({ seq: z.optional(z.int()) }),
  listTasks: z.array(task),
  getTask: task,
  createTask: task,
  startRun: z.object({ run_id: z.string(), parent_run_id: z.optional(z.string()) }),
  readArtifact: z.object({
    path: z.string(),
    content: z.pipe(
      z.custom<Uint8Array>((value) => value instanceof Uint8Array, 'Expected bytes.'),
      z.transform((content) => Buffer.from(content).toString('base64')),
    ),
  }),
  writeArtifact: written,
  renderPrompt: z.object({ rendered: z.string() }),
  readMemory: z.object({
    path: z.string(),
    content: z.string(),
    exists: z.boolean(),
    needs_compaction: z.boolean(),
  }),
  writeMemory: written,
};

export type Params = { readonly [Name in keyof typeof params]: z.output<(typeof params)[Name]> };
export type Results = { readonly [Name in keyof typeof results]: z.input<(typeof results)[Name]> };
