// An agent plugin may take its name from its folder, and its parts from a marketplace. An installed copy has neither,
// so they are written into its manifest.
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/json.js';
import { innerPath } from '../../manifest/asset-paths.js';
import { keyIn } from '../../manifest/check-fields.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { readManifestText } from '../../manifest/manifest-text.js';
import { namesIn, removeTree } from '../../storage/paths.js';
import type { MarketplaceEntry } from './marketplace.js';
import { listOf } from './undone.js';

const MANIFESTS = ['.claude-plugin/plugin.json', '.codex-plugin/plugin.json', 'plugin.json'] as const;
const PARTS = ['hooks', 'mcpServers', 'lspServers', 'skills', 'commands', 'agents', 'outputStyles'];
const ABOUT = ['name', 'version', 'description', 'userConfig', 'dependencies', 'pillion'];

type Fields = Readonly<Record<string, unknown>>;

/** Resolves to the text that it wrote, if the plugin's own manifest does not say all, and to what that left out. */
export async function completeManifest(
  folder: string,
  entry: Fields & Pick<MarketplaceEntry, 'name' | 'strict'>,
): Promise<{ text?: string; undone: string[] }> {
  const present = MANIFESTS.map((name) => join(folder, name)).find(existsSync);
  const path = present ?? join(folder, MANIFESTS[0]);
  const written = present && parseJsonSource({ folder, path, text: await readManifestText(path) }).value;
  const own = isRecord(written) ? written : {};
  const added = PARTS.filter((part) => entry[part] !== undefined && entry[part] !== null);
  const isWhole = entry.strict === false;
  if (!isWhole && added.length === 0 && own[keyIn(own, 'name')]) return { undone: [] };

  const base: Fields = isWhole ? {} : own;
  const about = Object.fromEntries(ABOUT.map((field) => [field, entry[field] ?? undefined]));
  const manifest: Record<string, unknown> = {
    ...about,
    ...base,
    [keyIn(base, 'name')]: base[keyIn(base, 'name')] || entry.name,
  };
  for (const part of added) manifest[part] = base[part] ? [base[part], entry[part]].flat() : entry[part];
  const text = `${JSON.stringify(manifest, null, 2)}\n`;
  await mkdir(dirname(path), { recursive: true, mode: 0o755 });
  await removeTree(path);
  await writeFile(path, text, { mode: 0o644 });
  const lost = isWhole
    ? PARTS.filter((part) => part in own && !isDeepStrictEqual(own[part], entry[part]))
    : [];
  return {
    text,
    undone:
      lost.length > 0
        ? [
            `The marketplace's entry is its manifest, so these fields of its own are not used: ${listOf(lost)}.`,
          ]
        : [],
  };
}

/** Plugins that are all the marketplace's own folder share its `skills`. Each has only those that its entry lists. */
export async function dropOthersSkills(folder: string, { skills }: Fields): Promise<void> {
  const listed = [skills].flat().flatMap((it) => (typeof it === 'string' ? (innerPath(it) ?? []) : []));
  if (listed.length === 0 || listed.includes('.') || listed.includes('skills')) return;
  for (const name of await namesIn(join(folder, 'skills'))) {
    const isListed = listed.some((it) => `${it}/`.startsWith(`skills/${name}/`));
    if (!isListed && existsSync(join(folder, 'skills', name, 'SKILL.md')))
      await removeTree(join(folder, 'skills', name));
  }
}
