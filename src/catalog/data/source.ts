import { readFile } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { CatalogRecord, Origin } from '../api.js';
import type { LedgerContent } from '../ledger.js';
import { rethrowTransient } from '../../base/transient.js';

/** The source of what an application lists or bundles, wherever that lies. */
export const APPLICATION = 'application';

const VERSION = /v?\d+(?:\.\d+)+(?:-(?:alpha|beta|rc|next|pre|dev)[.\d]*)?|[\da-f]{40}/gi;

/** Where an extension comes from, at whatever version: `application`, a folder's absolute path, or an address. */
export function sourceOf({ source, folder, origin }: Pick<CatalogRecord, 'source' | 'folder' | 'origin'>) {
  if (source === 'bundled') return APPLICATION;
  return origin ? sourceOfOrigin(origin) : folder;
}

export function sourceOfOrigin({ type, source, subfolder = '', registry = '' }: Origin): string {
  const place = source.startsWith('file://') ? fileURLToPath(source) : source;
  if (type !== 'tarball' && isAbsolute(place)) return join(place, subfolder);
  const address = type === 'git' ? repository(place) : type === 'tarball' ? anyVersionOf(place) : place;
  return `${type}:${registry && `${registry} `}${address}${subfolder && `#${subfolder}`}`;
}

/** The sources from which a person has installed or enabled this id. */
export function sourcesIn({ installs, choices }: LedgerContent, id: string): string[] {
  const installed = installs.filter((each) => each.id === id).map(({ origin }) => sourceOfOrigin(origin));
  const enabled = Object.entries(choices).filter(([key, it]) => it.id === id && it.grant && isAbsolute(key));
  return [...new Set([...installed, ...enabled.map(([folder]) => folder)])];
}

/** The `origin` of the clone that the folder lies in. git is not asked: that would obey the clone's settings. */
export async function repositoryAround(folder: string): Promise<string | undefined> {
  const config = await readFile(join(folder, '.git', 'config'), 'utf8').catch(rethrowTransient);
  if (config === undefined) return dirname(folder) === folder ? undefined : repositoryAround(dirname(folder));
  const url = /^\[remote "origin"\][^[]*?^\s*url\s*=\s*([^?\r\n]+)/m.exec(config)?.[1];
  return url && repository(url.trim());
}

/** The same over https and ssh. */
function repository(url: string): string {
  return url
    .replace(/^[\w.-]+@([\w.-]+):\/?/, '$1/')
    .replace(/^\w+:\/\/(?:[^/@]*@)?/, '')
    .replace(/^[^/]*/, (host) => host.toLowerCase())
    .replace(/(?:\.git)?\/*$/, '');
}

/** A tarball has its version in its name, and perhaps in that of its folder. */
function anyVersionOf(address: string): string {
  const [, host = '', path = ''] = /^(https?:\/\/[^/]*)?(.*)$/i.exec(address) ?? [];
  const withoutType = path.replace(/\.(?:tgz|tar\.gz|tar)$/i, '');
  return host + withoutType.replace(/(?:[\\/][^\\/]*){1,2}$/, (end) => end.replace(VERSION, '*'));
}
