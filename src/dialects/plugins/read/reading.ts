import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { groupBy } from '../../../base/collections.js';
import { cleanPath } from '../../../manifest/asset-paths.js';
import type { ManifestDocument } from '../../../manifest/manifest-document.js';
import { FILE_START, manifestError, quoteWhole, type FieldPath } from '../../../manifest/manifest-error.js';
import { readManifestText } from '../../../manifest/manifest-text.js';
import type { ExtensionDescriptor, Subscription } from '../../../ports/descriptor.js';
import type { ManifestText } from '../../../ports/format.js';
import { isWithin } from '../../../storage/paths.js';
import { describeAction, eventPoints, scriptsOf, type Document, type Hook, type Parts } from '../parts.js';

/** A hook's own timeout comes first, since it can say which hook it was. */
const SLACK_MS = 5_000;

/** Collects the parts of one plugin as its files are read. */
export class Reading {
  readonly hooks: Hook[] = [];
  readonly documents: Document[] = [];
  readonly options: Record<string, string> = {};
  readonly skipped: string[] = [];
  /** The files that were read. One in a dot folder would not count by itself. */
  readonly #sources = new Set<string>();

  constructor(
    readonly id: string,
    readonly source: ManifestText,
  ) {}

  skip(where: string, why: string): void {
    this.skipped.push(`${where}: ${why}`);
  }

  /** Throws for a path that leaves the plugin. */
  pathIn(document: ManifestDocument, written: string, field: FieldPath): string {
    return cleanPath(document, written.replace(/^\$\{(?:CLAUDE_)?PLUGIN_ROOT\}/, '.'), field);
  }

  async file(path: string): Promise<ManifestText> {
    const { folder } = this.source;
    const text = await readInside(folder, path);
    if (/(?:^|\/)\.[^/]+\//.test(path)) this.#sources.add(join(folder, path));
    return { folder, path: join(folder, path), text };
  }

  unit(project?: string): ExtensionDescriptor {
    const { id, hooks, documents, options, skipped, source } = this;
    const kinds = new Set<string>(documents.map(({ kind }) => kind));
    if (kinds.has('skills') || kinds.has('commands')) kinds.add('prompts');
    const commands = [
      ...hooks.flatMap(({ action }) => (action.type === 'file' ? [] : describeAction(action))),
      ...hooks.flatMap(({ action }) => (action.type === 'command' && action.commandWindows) || []),
      ...documents.flatMap(({ inserts }) => inserts),
    ];
    // Only a warning: another hook may build it, or the command may test for it.
    const missing = hooks.flatMap((hook) =>
      scriptsOf(hook)
        .filter((path) => !existsSync(join(source.folder, path)))
        .map((path) => `${hook.where}: This hook runs ${path}, which is not in the plugin.`),
    );
    return {
      id,
      dialect: 'plugins',
      folder: source.folder,
      manifestPath: source.path,
      inProcess: true,
      ...(hooks.some(({ action }) => action.type === 'command') && { inheritsNonSecret: true }),
      ...(hooks.some(({ action }) => action.type === 'http') && { sandbox: { network: true } }),
      details: { hooks, documents, options, project } satisfies Parts,
      ...(this.#sources.size > 0 && { sources: [...this.#sources] }),
      subscriptions: [...groupBy(hooks, ({ event }) => eventPoints[event])].map(([name, its]) =>
        subscriptionTo(name, its),
      ),
      contributes: [...kinds].map((name) => ({ name, where: source.path, ids: 'any', optional: true })),
      implicitCapabilities: ['ui', ...(documents.some(({ inserts }) => inserts.length > 0) ? ['shell'] : [])],
      commands: [...new Set(commands)].map((it) => (/(?! )[\p{C}\p{Z}]/u.test(it) ? quoteWhole(it) : it)),
      skipped,
      ...(missing.length > 0 && { broken: missing }),
      warnings: [...skipped.map((it) => `Skipped: ${it}`), ...missing],
      required: false,
      stopFirst: false,
      slots: [],
      capabilities: [],
      provides: [],
      requires: [],
    };
  }
}

/** Only a hook that fails closed makes a guard of its plugin. */
export function subscriptionTo(name: string, hooks: readonly Hook[]): Subscription {
  return {
    name,
    where: hooks[0]?.where ?? name,
    priority: 0,
    timeoutMs: Math.max(0, ...hooks.map(({ timeoutMs }) => timeoutMs)) + SLACK_MS,
    ...(!hooks.some((it) => it.failsClosed && eventPoints[it.event] === name) && { required: false }),
  };
}

/** The text of one of a plugin's files. Throws `MANIFEST_INVALID`, also for one that lies outside it. */
export async function readInside(folder: string, path: string): Promise<string> {
  const file = join(folder, path);
  const real = await realpath(file).catch(() => undefined);
  if (isWithin(file, folder) && (!real || isWithin(real, await realpath(folder))))
    return readManifestText(file);
  const problem = "This leads out of the plugin's folder.";
  throw manifestError(file, [{ ...FILE_START, path: [], problem }], { hint: 'Copy it into the plugin.' });
}
