import { join } from 'node:path';
import * as z from 'zod/mini';
import { PillionError, toPillionError } from '../base/errors.js';
import { CorruptFileError, isNewerFormat, NEWER_FORMAT_HINT } from '../storage/storage-error.js';
import { parserOf, VersionedFile } from '../storage/versioned-file.js';
import { noteSources } from './data/unowned.js';
import { ID_PATTERN } from '../manifest/manifest-document.js';
import type { RunSettings } from '../ports/run-settings.js';
import { runSettingsSchema } from './run-settings.js';

const text = z.optional(z.string());
const names = z.array(z.string());
const id = z.string().check(z.regex(ID_PATTERN));
/** These are joined to a path and deleted, so they are never more than one name. */
const copyName = z.string().check(z.regex(/^[a-zA-Z0-9][\w.-]*$/));

const grant = z.object({
  at: z.string(),
  dialect: z.string(),
  command: text,
  args: names,
  /** A hash of each: it may hold a secret. */
  commands: z.optional(names),
  inherits: z.union([z.literal('all'), names]),
  /** By name, a hash of the value: it may be a secret. */
  sets: z.record(z.string(), z.string()),
  hooks: names,
  slots: names,
  capabilities: names,
  contributes: z.optional(names),
  /** By unit: what it asks for in a sandbox, and what it holds itself to. */
  sandbox: z.optional(z.record(z.string(), z.object({ asks: names, keeps: names }))),
  kind: text,
  required: z.boolean(),
});

const choice = z.object({
  id: z.string(),
  enabled: z.boolean(),
  since: z.string(),
  grant: z.optional(grant),
});

const agreedCode = z.object({
  /** A hash by path: from the extension's folder, or else absolute. */
  files: z.record(z.string(), z.string()),
  /** While other code waits for consent, these say what the host must not do without. */
  required: z.boolean(),
  hooks: names,
});

const install = z.object({
  id,
  /** Its folder in `installed`. A link has none. */
  copy: z.optional(copyName),
  fingerprint: text,
  /** What the install left out or did not do, a sentence each. */
  undone: z.optional(names),
  origin: z.object({
    type: z.enum(['folder', 'link', 'git', 'npm', 'tarball']),
    source: z.string(),
    ref: text,
    subfolder: text,
    registry: text,
    marketplace: z.optional(z.object({ source: z.string(), plugin: z.string(), ref: text, subfolder: text })),
    resolved: text,
    checksum: text,
    installedAt: text,
  }),
});

const content = z.object({
  installs: z.array(install),
  /** By real path; for what moves between versions, by `installed/<id>` or `bundled/<folder name>`. */
  choices: z.record(z.string(), choice),
  /** By the key of a choice: the code that was agreed to, where a repository can change it. */
  code: z.optional(z.record(z.string(), agreedCode)),
  /** By the key of a choice: how the user wants it run. */
  runSettings: z.optional(
    z.record(
      z.string(),
      z.object({ id: z.string(), settings: runSettingsSchema as z.ZodMiniType<RunSettings> }),
    ),
  ),
  /** Copies that were replaced or uninstalled, and wait to be deleted. */
  retired: z.array(copyName),
});

export type Grant = z.output<typeof grant>;
export type Choice = z.output<typeof choice>;
export type AgreedCode = z.output<typeof agreedCode>;
export type Install = z.output<typeof install>;
export type LedgerContent = z.output<typeof content>;

export const LEDGER_FILE = 'catalog.json';

const empty = (): LedgerContent => ({ installs: [], choices: {}, retired: [] });

/**
 * What is installed, enabled and agreed to. It is one file, so that a change is one rename. A corrupt one
 * stays where it is and fails every use: read as empty, it would switch every guard off.
 */
export class Ledger {
  readonly #file: VersionedFile<LedgerContent>;

  constructor(private readonly home: string) {
    this.#file = new VersionedFile({
      path: join(home, LEDGER_FILE),
      formatVersion: 2,
      // A release that knows only format 1 would drop these, and run a confined extension with all of the user's rights.
      versionOf: ({ runSettings }) => (runSettings ? 2 : 1),
      parse: parserOf(content, 'catalog'),
    });
  }

  async read(): Promise<LedgerContent> {
    return (await this.#file.read().catch((thrown: unknown) => this.#fail(thrown))) ?? empty();
  }

  /** `change` edits the latest content, under the lock. If it throws, nothing is written. */
  async update(change: (draft: LedgerContent) => void): Promise<void> {
    await this.#file
      .update(async (draft = empty()) => {
        const before = structuredClone(draft);
        change(draft);
        await noteSources(this.home, before, draft);
        return draft;
      })
      .catch((thrown: unknown) => this.#fail(thrown));
  }

  #fail(thrown: unknown): never {
    const { path } = this.#file;
    if (thrown instanceof CorruptFileError) {
      throw new PillionError('STATE_CORRUPT', {
        message: `${thrown.message}. It is left as it is.`,
        hint: 'Repair or restore it. To start afresh, move it away: installed files are kept, and nothing is enabled.',
        details: { file: path },
      });
    }

    throw toPillionError(thrown, 'STATE_UNAVAILABLE', {
      doing: `${path} cannot be used`,
      hint: isNewerFormat(thrown)
        ? NEWER_FORMAT_HINT
        : 'Check the permissions and the free space of the home folder, and try again.',
    });
  }
}
