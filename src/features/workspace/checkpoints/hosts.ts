import { rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isAbandoned, lockLimits } from '../../../storage/file-lock.js';
import { isOwnerName, newOwnerName, ownerIsGone } from '../../../storage/owner.js';
import { namesIn, ignoreIfGone } from '../../../storage/paths.js';
import type { Change, Mark } from './format.js';

/** An owner's name begins with the time at which it was made. */
const createdAt = (host: string) => Number.parseInt(host);

/** The hosts that have one journal open. Each keeps an empty file with its name fresh, in the journal's folder. */
export class OpenHosts {
  readonly own = newOwnerName();
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly folder: () => Promise<string>) {}

  /** Call it under the journal's lock, before that gets an entry of this host's. */
  async join(): Promise<void> {
    const file = join(await this.folder(), this.own);
    await writeFile(file, '');
    const beat = () => void utimes(file, new Date(), new Date()).catch(() => {});
    this.#heartbeat ??= setInterval(beat, lockLimits.heartbeatMs).unref();
  }

  async leave(): Promise<void> {
    if (!this.#heartbeat) return;
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
    await rm(join(await this.folder(), this.own), { force: true }).catch(() => {});
  }

  /** Sorted. */
  async others(): Promise<string[]> {
    const folder = await this.folder();
    const open: string[] = [];
    for (const name of await namesIn(folder)) {
      if (!isOwnerName(name) || name === this.own) continue;
      const file = join(folder, name);
      const stats = await stat(file).catch(ignoreIfGone);
      if (stats && !isAbandoned(name, stats)) open.push(name);
      else if (ownerIsGone(name)) await rm(file, { force: true }).catch(() => {});
    }
    return open.sort();
  }

  /**
   * Whether a rewind to `mark` may undo the change. That is so for the host that made the mark, and for those that came
   * after it, as by a restart. It is not so for one that was open beside that host or beside this one.
   */
  mayUndo(change: Change, mark: Mark, others: readonly string[]): boolean {
    const { host, at = 0 } = change;
    if (wasMadeBeside(change, mark) || isAmong(change, others)) return false;
    if (host === this.own || host === mark.host) return true;
    return host !== undefined && createdAt(host) >= mark.createdAt && at <= createdAt(this.own);
  }
}

export const isAmong = ({ host }: Mark | Change, hosts: readonly string[]) =>
  host !== undefined && hosts.includes(host);

export const wasMadeBeside = ({ beside = [] }: Change, mark: Mark) => isAmong(mark, beside);
