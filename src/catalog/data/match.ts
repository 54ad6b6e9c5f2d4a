import { existsSync } from 'node:fs';
import { basename, isAbsolute, join, relative } from 'node:path';
import { inodeOf, isWithin, realPathOf } from '../../storage/paths.js';
import { hasMoved, isInSamePlace, isSameFolder, packageFields, type Application } from './application.js';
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
    ...((source === runsFrom || source === APPLICATION) && (await originOf(path, source))),
  };
  return { source, application, folder };
}

async function originOf(path: string, source: string): Promise<Pick<Folder, 'repository' | 'package'>> {
  const name = (await packageFields(path))?.['name'];
  // The clone around a listed folder is the application's own.
  const isFromClone = source !== APPLICATION || existsSync(join(path, '.git'));
  return {
    repository: isFromClone ? await repositoryAround(path) : undefined,
    package: typeof name === 'string' ? name : undefined,
  };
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
  const tests = [...SIGNS.map((sign) => agreesIn(sign, folder)), wasClonedAs(folder)];
  return tests.map((test) => owners.find((it) => it.folders.some(test))).find(Boolean);
}

/**
 * An application may list an id from another folder. But scripts that lie together may be several applications,
 * so without a name that holds only in a reload, or once the old folder is gone.
 */
function ofApplication(owners: readonly Owner[], claimant: Claimant, listed?: Pick<Owner, 'tag'>) {
  if (claimant.source !== APPLICATION) return undefined;
  const own = owners.filter(
    ({ source, folders: [last] }) => source === APPLICATION && !isOtherOrigin(last, claimant.folder),
  );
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

/** Another package, or a clone of another repository, is another source, though it lies in the same place. */
const isOtherOrigin = (one: Folder | undefined, other: Folder | undefined) =>
  (['repository', 'package'] as const).some((it) => one?.[it] && other?.[it] && one[it] !== other[it]);

const agreesIn = (sign: (typeof SIGNS)[number], one: Folder) => (other: Folder) =>
  one[sign] !== undefined && one[sign] === other[sign] && (sign === 'inode' || !isOtherOrigin(one, other));

/** The clone that it was in has moved to another disk, or has been made anew elsewhere. */
const wasClonedAs = (now: Folder) => (known: Folder) =>
  now.repository !== undefined &&
  known.repository === now.repository &&
  !isOtherOrigin(known, now) &&
  !existsSync(known.path);
