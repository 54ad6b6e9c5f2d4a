import { existsSync } from 'node:fs';
import { basename, isAbsolute, relative } from 'node:path';
import { isWithin, realPathOf } from '../../storage/paths.js';
import { hasMoved, inodeOf, isInSamePlace, isSameFolder, type Application } from './application.js';
import type { Folder, Owner } from './owners-file.js';
import { APPLICATION } from './source.js';

/** How many folders an owner is known by, and how many of its application's. */
const REMEMBERED = 8;

/** An extension that wants its state and data. */
export interface Claimant {
  readonly source: string;
  /** Unless it was fetched. */
  readonly folder?: Folder;
  /** Unless the home is one application's. */
  readonly application?: Application;
}

/** @param runsFrom Counts only for the application's own. */
export async function claimantOf(
  source: string,
  runsFrom: string,
  application?: Application,
): Promise<Claimant> {
  if (source !== APPLICATION && !isAbsolute(source)) return { source, application };
  const path = await realPathOf(source === APPLICATION ? runsFrom : source);
  const inApplication =
    application && isWithin(path, application.folder) ? relative(application.folder, path) : undefined;
  return { source, application, folder: { path, inode: await inodeOf(path), inApplication } };
}

/** @param listed The owner of what this host has listed under the id so far. */
export async function findOwner(
  owners: readonly Owner[],
  claimant: Claimant,
  listed?: Pick<Owner, 'tag'>,
): Promise<Owner | undefined> {
  const { application: now } = claimant;
  const among = (some: readonly Owner[]) => ofSource(some, claimant) ?? ofApplication(some, claimant, listed);
  if (!now) return among(owners.filter((it) => !it.application));

  const moved: Owner[] = [];
  const found =
    among(owners.filter((it) => it.application?.some((known) => isSameFolder(known, now)))) ??
    among(owners.filter(({ application: [last] = [] }) => last && isInSamePlace(last, now)));
  if (found) return found;
  for (const owner of owners) {
    const [last] = owner.application ?? [];
    if (last && (await hasMoved(last, owner.changedAt, now))) moved.push(owner);
  }
  return among(moved.toSorted((a, b) => likeness(b, now) - likeness(a, now)));
}

/** A folder is followed through a rename, so that counts for more than its path. */
export function ofSource(owners: readonly Owner[], { source, folder }: Claimant): Owner | undefined {
  if (!folder) return owners.find((it) => it.source === source);
  const by = (field: keyof Folder) => owners.find((it) => it.folders.some(agreesIn(field, folder)));
  return by('inode') ?? by('inApplication') ?? by('path');
}

/**
 * An application may list an id from another folder. But scripts that lie together may be several applications,
 * so without a name that holds only in a reload, or once the old folder is gone.
 */
function ofApplication(owners: readonly Owner[], claimant: Claimant, listed?: Pick<Owner, 'tag'>) {
  if (claimant.source !== APPLICATION) return undefined;
  const own = owners.filter(({ source }) => source === APPLICATION);
  return (
    own.find(({ tag }) => listed && tag === listed.tag) ??
    own.find(({ folders }) => !claimant.application || !folders.some(({ path }) => existsSync(path)))
  );
}

/** Among applications with the same files that are all gone. */
function likeness({ application: [last] = [] }: Owner, now: Application): number {
  const hasSameTime = last?.script?.modifiedAt === now.script?.modifiedAt;
  return 2 * Number(hasSameTime) + Number(basename(last?.folder ?? '') === basename(now.folder));
}

/** The owner, as it is known from now on. */
export function updated(owner: Owner, { source, folder, application }: Claimant): Owner {
  const fields = ['inode', 'inApplication', 'path'] as const;
  const others = owner.folders.filter(
    (it) => !folder || !fields.some((field) => agreesIn(field, folder)(it)),
  );
  const before = owner.application?.filter(({ inode }) => inode !== application?.inode) ?? [];
  return {
    ...owner,
    source: owner.source === APPLICATION ? APPLICATION : source,
    folders: [...(folder ? [folder] : []), ...others].slice(0, REMEMBERED),
    application: application && [application, ...before].slice(0, REMEMBERED),
  };
}

const agreesIn = (field: keyof Folder, one: Folder) => (other: Folder) =>
  one[field] !== undefined && one[field] === other[field];
