import * as z from 'zod/mini';
import { optionalFlag, optionalNames } from '../schemas/primitives.js';
import { defineKind } from '../kind.js';

/** A provider asks a code host, page by page. */
const ANSWER_MS = 600_000;

const text = z._default(z.string(), '');
const maybeText = z.optional(z.string());

const comment = z.object({
  title: text,
  file: text,
  line: z.optional(z.int()),
  severity: maybeText,
  author: maybeText,
  body: text,
  /** What `resolve` knows it by. */
  provider_ref: maybeText,
  review_hash: maybeText,
  source_review_id: maybeText,
  source_review_submitted_at: maybeText,
});
export type ReviewComment = z.output<typeof comment>;

/** Where the comments on a pull request come from, and who marks them as dealt with. */
export const reviewProviders = defineKind({
  noun: 'review provider',
  descriptor: z.strictObject({ label: maybeText, aliases: optionalNames }),
  operations: {
    fetch: {
      input: z.strictObject({ pr: z.string(), include_nitpicks: optionalFlag }),
      output: z.array(comment),
      timeoutMs: ANSWER_MS,
    },
    resolve: {
      input: z.strictObject({
        pr: z.string(),
        issues: z.optional(z.array(z.strictObject({ file_path: z.string(), provider_ref: maybeText }))),
      }),
      output: z.unknown(),
      timeoutMs: ANSWER_MS,
    },
  },
  defaultOperation: 'fetch',
  conflicts: { normalize: (name) => name.trim().toLowerCase(), aliases: ({ aliases }) => aliases },
});
