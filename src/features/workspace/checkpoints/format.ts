// The checkpoints of one workspace in one home:
//
//   journal.jsonl       a header, then one entry a line
//   <store>/<digest>    what each change replaced
//   root                the workspace's inode and path, by which it is found after a rename
//   <host>              an empty file: that host has the journal open
//
// An entry for a mark or a change replaces an earlier one with the same id, and keeps its place in the order.
import * as z from 'zod/mini';
import { parserOf } from '../../../storage/versioned-file.js';

/** Version 1 has no `tag`, `host`, `at` or `beside`. Its readers would rewind one source's values into another's state. */
export const FORMAT_VERSION = 2;

const version = z.object({
  kind: z.enum(['file', 'link', 'folder', 'value']),
  mode: z.int().check(z.minimum(0), z.maximum(0o777)),
  digest: z.string().check(z.regex(/^[\da-f]{64}$/)),
  size: z.int(),
});

const target = z.union([
  z.object({ path: z.string() }),
  z.object({
    extension: z.string(),
    tag: z.optional(z.string()),
    key: z.string(),
    schemaVersion: z.number(),
  }),
]);

const change = z.object({
  id: z.string(),
  target,
  scope: z.optional(z.string()),
  /** The number of the latest mark before it. */
  since: z.int(),
  before: z.nullable(version),
  /** Where several writes share the entry: what the last of them replaced. */
  previous: z.optional(z.nullable(version)),
  after: z.nullable(version),
  /** Who made it and when, and the other hosts that were open then. */
  host: z.optional(z.string()),
  at: z.optional(z.number()),
  beside: z.optional(z.array(z.string())),
});

const mark = z.object({
  id: z.string(),
  number: z.int(),
  createdAt: z.number(),
  scope: z.optional(z.string()),
  label: z.optional(z.string()),
  host: z.optional(z.string()),
  /** A rewind to it has begun, and not ended. */
  rewinding: z.optional(z.boolean()),
});

const header = z.object({
  /** New each time the file is written anew. While it stays, the file only grows. */
  edition: z.string(),
  /** New for each journal, so that one that was set aside keeps its contents. */
  store: z.string().check(z.regex(/^[\da-f]{12}$/)),
});

const entry = z.discriminatedUnion('type', [
  z.object({ type: z.literal('mark'), mark }),
  z.object({ type: z.literal('change'), change }),
  /** With the mark go the changes that no other covers. */
  z.object({ type: z.literal('drop'), id: z.string() }),
]);

export type Version = z.infer<typeof version>;
export type Target = z.infer<typeof target>;
export type Change = z.infer<typeof change>;
export type Mark = z.infer<typeof mark>;
export type JournalEntry = z.infer<typeof entry>;

export const parseHeader = parserOf(header, 'header');
export const parseEntry = parserOf(entry, 'entry');

/** A mark without a scope is for the whole host. */
export const isFor = ({ scope: its }: Mark, scope: string | undefined) => its === undefined || its === scope;
