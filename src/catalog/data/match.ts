import { existsSync } from 'node:fs';
import { basename, isAbsolute, relative } from 'node:path';
import { isWithin, realPathOf } from '../../storage/paths.js';
import { hasMoved, inodeOf, isInSamePlace, isSameFolder, type Application } from './application.js';
import type { Folder, Owner } from './owners-file.js';
import { APPLICATION, repositoryAround } from './source.js';

/** How many folders an owner is known by, and how many of its application's. */
const REMEMBERED = 8;
/** What a folder is known by, the surest first. */
const SIGNS = ['inode', 'inHome', 'inApplication', 'path'] as const;

/** An extension that wants its state and data. */
export interface Claimant {
  readonly source: string;
  /** Unless it was fetched. */
  readonly folder?: Folder;
  /** Unless the home is one application's. */
  readonly application?: Application;
}

export async function claimantOf(
  source: string,
  { runsFrom, home, application }: { runsFrom: string; home: string; application?: Application | undefined },
): Promise<Claimant> {
  if (source !== APPLICATION && !isAbsolute(source)) return { source, application };
  const path = await realPathOf(source === APPLICATION ? runsFrom : source);
  const from = (base: string | undefined) =>
    base && isWithin(path, base) ? relative(base, path) : undefined;
  const folder = {
    path,
    inode: await inodeOf(path),
    inApplication: from(application?.folder),
    inHome: from(await realPathOf(home)),
    // An installed copy stays what it is, whatever comes to lie where it was copied from.
    repository: source === runsFrom ? await repositoryAround(path) : undefined,
  };
  return { source, application, folder };
}

/** @param listed The owner of what this host has listed under the id so far. */
export async function findOwner(
  owners: readonly Owner[],
  claimant: Claimant,
  listed?: Pick<Owner, 'tag'>,
): Promise<Owner | undefined> {
  for await (const some of ownersIn(claimant.application, owners)) {
    const found = ofSource(some, claimant) ?? ofApplication(some, claimant, listed);
    if (found) return found;
  }
  return undefined;
}

/** Those that are this application's, the surest first. */
export async function* ownersIn(
  now: Application | undefined,
  owners: readonly Owner[],
): AsyncGenerator<Owner[]> {
  if (!now) return yield owners.filter((it) => !it.application);
  yield owners.filter((it) => it.application?.some((known) => isSameFolder(known, now)));
  yield owners.filter(({ application: [last] = [] }) => last && isInSamePlace(last, now));
  const moved: Owner[] = [];
  for (const owner of owners) {
    const [last] = owner.application ?? [];
    if (last && (await hasMoved(last, owner.changedAt, now))) moved.push(owner);
  }
  yield moved.toSorted((a, b) => likeness(b, now) - likeness(a, now));
}

export function ofSource(owners: readonly Owner[], { source, folder }: Claimant): Owner | undefined {
  if (!folder) return owners.find((it) => it.source === source);
  return SIGNS.map((sign) => owners.find((it) => it.folders.some(agreesIn(sign, folder)))).find(Boolean);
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
  const others = owner.folders.filter((it) => !folder || !SIGNS.some((sign) => agreesIn(sign, folder)(it)));
  const before = owner.application?.filter(({ inode }) => inode !== application?.inode) ?? [];
  return {
    ...owner,
    source: owner.source === APPLICATION ? APPLICATION : source,
    folders: [...(folder ? [folder] : []), ...others].slice(0, REMEMBERED),
    application: application && [application, ...before].slice(0, REMEMBERED),
  };
}

/** A clone of another repository is another source, though it lies in the same place. */
const agreesIn = (sign: (typeof SIGNS)[number], one: Folder) => (other: Folder) => {
  const isOtherClone = !!one.repository && !!other.repository && one.repository !== other.repository;
  return one[sign] !== undefined && one[sign] === other[sign] && (sign === 'inode' || !isOtherClone);
};
