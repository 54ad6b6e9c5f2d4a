// What a home holds for the extensions that have had one id:
//
//   owners/<name>.json        whose each tag is
//   state/<name>[-<tag>].json
//   data/<name>[-<tag>]/
//   openclaw/state/<id>/      in place of data/<name>/, where the documented layout has a plugin of that dialect
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { toPillionError } from '../../base/errors.js';
import { CorruptFileError, isNewerFormat, NEWER_FORMAT_HINT } from '../../storage/storage-error.js';
import { storedName, type DataKey } from '../../storage/stored-name.js';
import { parserOf, VersionedFile } from '../../storage/versioned-file.js';
import { application } from './application.js';

const text = z.optional(z.string());

const folder = z.object({
  path: z.string(),
  inode: text,
  inApplication: text,
  inHome: text,
  repository: text,
  package: text,
});

const owner = z.object({
  /** It is joined to a path that may be deleted. */
  tag: z.optional(z.string().check(z.regex(/^[\da-f]{12}$/))),
  source: z.string(),
  /** Those that it has come from, the latest first. */
  folders: z.array(folder),
  /** In the home that applications without a name share: where this one has been, the latest first. */
  application: z.optional(z.array(application)),
  changedAt: z.number(),
});

const content = z.object({
  /** For people who look into the folder. */
  extension: z.string(),
  owners: z.array(owner),
  /** State or data was found without an owner: when, and the sources that were installed or enabled by then. */
  found: z.optional(z.object({ at: z.number(), sources: z.array(z.string()) })),
});

export type Folder = z.output<typeof folder>;
export type Owner = z.output<typeof owner>;
export type Owners = z.output<typeof content>;

export function ownersFile(home: string, extension: string): VersionedFile<Owners> {
  return new VersionedFile({
    path: join(home, 'owners', `${storedName({ extension })}.json`),
    formatVersion: 1,
    parse: parserOf(content, 'owners'),
  });
}

/** A folder that exists stays where it is: what is in it may hold its path. */
export function pathsOf(home: string, key: DataKey, dialect?: string): { state: string; data: string } {
  const name = storedName(key);
  const [usual, ofPlugin] = [join(home, 'data', name), join(home, 'openclaw', 'state', key.extension)];
  const isPlugins =
    key.tag === undefined && !existsSync(usual) && (dialect === 'openclaw' || existsSync(ofPlugin));
  return { state: join(home, 'state', `${name}.json`), data: isPlugins ? ofPlugin : usual };
}

export const isStored = (home: string, key: DataKey) => Object.values(pathsOf(home, key)).some(existsSync);

export const unavailable = (
  extension: string,
  thrown: unknown,
  doing = `The state and data of "${extension}" are not available`,
) =>
  toPillionError(thrown, 'STATE_UNAVAILABLE', {
    extension,
    doing,
    hint:
      thrown instanceof CorruptFileError
        ? 'Repair or restore that file. It says whose state and data are whose, and is left as it is.'
        : isNewerFormat(thrown)
          ? NEWER_FORMAT_HINT
          : "Check the permissions and the free space of the host's home folder.",
  });
