import { basename, dirname, join } from 'node:path';
import { homedir } from 'node:os';
import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import type { Format, ManifestText, ReadContext, Unit } from '../../ports/format.js';
import { projectOf } from '../mcp/config/layouts.js';
import { idOf, readMcpConfig } from '../mcp/config/read-config.js';
import { serverUnits } from '../mcp/format.js';
import { optionVariable } from './parts.js';
import { readDocuments } from './read/documents.js';
import { readHookFile, readHooks } from './read/hooks.js';
import { defaultPlaces, OTHER_PARTS } from './read/layout.js';
import { Reading } from './read/reading.js';
import { readServers } from './read/servers.js';

const paths = z.union([z.string(), z.array(z.string())], 'Expected a path, or a list of paths.');
const manifestSchema = z.partial(
  z.looseObject({
    name: z.string(),
    version: z.union([z.string(), z.number()]),
    description: z.string(),
    skills: paths,
    agents: paths,
    commands: z.unknown(),
    hooks: z.unknown(),
    mcpServers: z.unknown(),
    userConfig: z.record(z.string(), z.unknown()),
    /** An install wrote this manifest, for a folder of this name that had none. */
    pillion: z.looseObject({ folder: z.optional(z.string()) }),
  }),
);
const OTHER_FIELDS = ['lspServers', 'outputStyles', 'monitors', 'workflows', 'themes', 'channels', 'apps'];

export const pluginFormat: Format = {
  describe(source, context) {
    const isManifest = source.path === source.folder || basename(source.path) === 'plugin.json';
    return isManifest ? describeFolder(source, context) : describeSettings(source, context);
  },
};

/** The first unit has the plugin's name, its hooks and its documents. One for each server follows. */
async function describeFolder(source: ManifestText, context: ReadContext): Promise<Unit[]> {
  const { folder } = source;
  const hasManifest = source.path !== folder;
  const document = new ManifestDocument(parseJsonSource(hasManifest ? source : { ...source, text: '{}' }));
  const manifest = document.read(manifestSchema);
  const name = manifest.name?.trim() || nameOf(folder);
  const reading = new Reading(idOf(name), source);
  const formerName = manifest.pillion?.folder;
  const { isBare, ...places } = await defaultPlaces(folder, hasManifest && !formerName, formerName);
  if (!hasManifest) context.follow?.(join(folder, '.claude-plugin', 'plugin.json'));

  /** What a field lists: each a path in the plugin, or the thing itself. */
  const listed = (field: 'skills' | 'commands' | 'agents' | 'hooks' | 'mcpServers') =>
    [manifest[field] ?? []].flat().map((value: unknown, index) => {
      const at = Array.isArray(manifest[field]) ? [field, index] : [field];
      if (typeof value === 'string') return { at, path: reading.pathIn(document, value, at) };
      if (isRecord(value)) return { at, value };
      throw document.error(at, 'Expected a path, or an object.');
    });
  const pathsOf = (field: Parameters<typeof listed>[0]) => listed(field).flatMap(({ path }) => path ?? []);

  for (const [key, option] of Object.entries(manifest.userConfig ?? {}))
    if (isRecord(option) && option.default !== undefined && !isRecord(option.default))
      reading.options[optionVariable(key)] = [option.default].flat().map(String).join(',');

  // In Codex's manifest they take the place of the usual file, which is then another host's.
  const hasOwnHooks = manifest.hooks && basename(dirname(source.path)) === '.codex-plugin';
  for (const path of new Set([...(hasOwnHooks ? [] : places.hooks), ...pathsOf('hooks')]))
    readHookFile(await reading.file(path), reading);
  for (const { at, value } of listed('hooks')) if (value) readHooks(document, value, at, reading);

  for (const { at, value } of listed('commands'))
    if (value) reading.skip(document.where(at), 'Commands that are written into the manifest are not read.');
  await readDocuments(reading, isBare ? '' : `${reading.id}:`, {
    skills: [...places.skills, ...pathsOf('skills')],
    commands: manifest.commands ? pathsOf('commands') : places.commands,
    agents: manifest.agents ? pathsOf('agents') : places.agents,
  });

  const files = [...new Set([...places.servers, ...pathsOf('mcpServers')])];
  const inline = listed('mcpServers').flatMap(({ value }) => (value ? [value] : []));
  const servers = await readServers(reading, { files, inline }, context);

  for (const field of OTHER_FIELDS)
    if (manifest[field]) reading.skip(document.where([field]), 'This host has no such part.');
  for (const part of places.others) reading.skip(join(folder, part), `${OTHER_PARTS[part]}.`);
  if ([manifest.dependencies ?? []].flat().length > 0)
    reading.skip(document.where(['dependencies']), 'These plugins are not loaded with it. List them too.');

  const facts = {
    ...(name !== reading.id && { title: name }),
    version: manifest.version?.toString(),
    description: manifest.description,
  };
  return [{ ...reading.unit(), ...facts }, ...servers];
}

/** A settings file may have servers too, which are as in any other config file. */
async function describeSettings(source: ManifestText, context: ReadContext): Promise<Unit[]> {
  const { path, folder } = source;
  const owner = nameOf(/^(?:\.|hooks$)/.test(basename(folder)) ? dirname(folder) : folder);
  const reading = new Reading(idOf(`${owner}-${basename(path).replace(/\.jsonc?$/i, '')}`), source);
  const hasHooks = readHookFile(source, reading);
  const config = readMcpConfig(source, context);
  const servers = config ? await serverUnits(config, source, context) : [];
  if (!hasHooks && servers.length > 0) return servers;
  for (const it of servers) if (it instanceof PillionError) reading.skipped.push(it.message);
  const project = basename(folder).startsWith('.') ? projectOf(path, '', homedir()) : '';
  return [{ ...reading.unit(project || undefined), files: [] }, ...servers];
}

/** Many folders are called `skills` or `.claude`. */
function nameOf(folder: string): string {
  const name = basename(folder);
  const isCommon = /^(?:skills$|\.)/.test(name) && dirname(folder) !== folder;
  return isCommon ? `${nameOf(dirname(folder))}-${name.replace(/^\./, '')}` : name;
}
