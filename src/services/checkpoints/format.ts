// The checkpoints of one workspace in one home:
//
//   journal.json        the marks, and the changes since the oldest of them
//   <store>/<digest>    what each change replaced
import * as z from 'zod/mini';
import { decode } from '../../protocol/validate.js';

export const FORMAT_VERSION = 1;

const version = z.object({
  kind: z.enum(['file', 'link', 'folder', 'value']),
  mode: z.int().check(z.minimum(0), z.maximum(0o777)),
  digest: z.string().check(z.regex(/^[\da-f]{64}$/)),
  size: z.int(),
});

const target = z.union([
  z.object({ path: z.string() }),
  z.object({ extension: z.string(), key: z.string(), schemaVersion: z.number() }),
]);

const change = z.object({
  target,
  scope: z.optional(z.string()),
  /** The number of the latest mark before it. */
  since: z.int(),
  before: z.nullable(version),
  /** Where several writes share the entry: what the last of them replaced. */
  previous: z.optional(z.nullable(version)),
  after: z.nullable(version),
});

const mark = z.object({
  id: z.string(),
  number: z.int(),
  createdAt: z.number(),
  scope: z.optional(z.string()),
  label: z.optional(z.string()),
  /** A rewind to it has begun, and not ended. */
  rewinding: z.optional(z.boolean()),
});

const journal = z.object({
  /** New for each journal, so that one that was set aside keeps its contents. */
  store: z.string().check(z.regex(/^[\da-f]{12}$/)),
  lastNumber: z.int(),
  marks: z.array(mark),
  changes: z.array(change),
});

export type Version = z.infer<typeof version>;
export type Target = z.infer<typeof target>;
export type Change = z.infer<typeof change>;
export type Mark = z.infer<typeof mark>;
export type JournalData = z.infer<typeof journal>;

export function parseJournal(fields: unknown): JournalData {
  const decoded = decode(journal, fields, 'journal');
  if (decoded.problem !== undefined) throw new Error(decoded.problem);
  return decoded.value;
}

/** A mark without a scope is for the whole host. */
export const isFor = ({ scope: its }: Mark, scope: string | undefined) => its === undefined || its === scope;

export const changesSince = ({ changes }: JournalData, since: Mark) =>
  changes.filter((it) => it.since >= since.number && isFor(since, it.scope));
