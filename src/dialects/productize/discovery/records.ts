// The files in which Productize notes what a person has enabled, and where it came from. They are only ever read.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import type { Origin } from '../../../catalog/api.js';
import { parseJsonSource } from '../../../manifest/json-source.js';
import { ManifestDocument } from '../../../manifest/manifest-document.js';
import { readManifestText } from '../../../manifest/manifest-text.js';
import type { Place } from './places.js';

const userState = z.looseObject({ enabled: z.nullish(z.boolean()) });
const workspaceState = z.looseObject({
  workspaces: z.nullish(z.record(z.string(), z.nullable(z.record(z.string(), z.boolean())))),
});
const text = z.optional(z.string());
const origin = z.looseObject({
  remote: z.enum(['local', 'github']),
  ref: text,
  subdir: text,
  resolved_source: z.string(),
  installed_at: text,
});

/** It is kept under the extension's name, which need not be its folder's. */
export async function isEnabledForUser({ dot, home }: Place, name: string): Promise<boolean> {
  return (await readRecord(join(home, 'extensions', name, `${dot}-state.json`), userState))?.enabled ?? false;
}

/** It is kept in the home, so that a repository cannot enable its own extensions. */
export async function enabledInWorkspace({ home }: Place, realRoot: string): Promise<ReadonlySet<string>> {
  const state = await readRecord(join(home, 'state', 'workspace-extensions.json'), workspaceState);
  const choices = Object.entries(state?.workspaces?.[realRoot] ?? {});
  return new Set(choices.flatMap(([name, isEnabled]) => (isEnabled ? [name] : [])));
}

export async function readOrigin({ dot }: Place, folder: string): Promise<Origin | undefined> {
  const record = await readRecord(join(folder, `${dot}-origin.json`), origin);
  return (
    record && {
      type: record.remote === 'github' ? 'git' : 'folder',
      source: record.resolved_source,
      ref: record.ref || undefined,
      subfolder: record.subdir || undefined,
      installedAt: record.installed_at,
    }
  );
}

async function readRecord<Schema extends z.ZodMiniType>(path: string, schema: Schema) {
  if (!existsSync(path)) return undefined;
  const source = parseJsonSource({ folder: dirname(path), path, text: await readManifestText(path) });
  return new ManifestDocument({ ...source, id: undefined }).read(schema);
}
