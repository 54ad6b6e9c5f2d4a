import { dirname } from 'node:path';
import { trace, upFrom, type Traced } from './links.js';

/** Why a path is in the view, and what may be done there. At one path, the later stands over the earlier. */
const ROLES = {
  /** The sandbox's own `/tmp`, `/dev` and `/proc`. */
  private: 'private',
  workspace: 'read',
  /** What runs. It stays read-only within what may be written. */
  code: 'read',
  /** The workspace, as its service changes it. */
  served: 'write',
  hidden: 'none',
  read: 'read',
  write: 'write',
  /** A config file's own rules. */
  readOnly: 'read',
  denied: 'none',
} as const;
const RANKS = Object.keys(ROLES);

export type Role = keyof typeof ROLES;
export type Access = (typeof ROLES)[Role];

interface Mount {
  readonly role: Role;
  readonly isFile?: boolean;
}

const PRIVATE = new Map([
  // Read-only, or a host that runs as root would leave the kernel's settings open.
  ['/proc', ['--proc', '/proc', '--remount-ro', '/proc']],
  ['/dev', ['--dev', '/dev']],
  ['/tmp', ['--tmpfs', '/tmp']],
]);

/** The file system as a confined process sees it: each real path where it is outside, and nothing else. */
export class View {
  readonly #mounts = new Map<string, Mount>([...PRIVATE.keys()].map((path) => [path, { role: 'private' }]));
  /** Their targets, by path. A link shows nothing by itself. */
  readonly #links = new Map<string, string>();

  add({ real, links, kind }: Traced, role: Role): void {
    if (kind === 'missing') return;
    if (ROLES[role] !== 'none') for (const { path, target } of links) this.#links.set(path, target);
    const before = this.#mounts.get(real);
    if (!before || RANKS.indexOf(role) > RANKS.indexOf(before.role))
      this.#mounts.set(real, { role, isFile: kind === 'file' });
  }

  /** Shows code, unless the process itself could have laid the way there. */
  addCode(path: string): void {
    const traced = trace(path);
    if (!this.isPlanted(traced)) this.add(traced, 'code');
  }

  /** Makes a path read-only, if it could be written. It shows nothing new. */
  protect(path: string, role: 'code' | 'readOnly' = 'code'): void {
    const traced = trace(path);
    if (this.accessAt(traced.real) === 'write') this.add({ ...traced, links: [] }, role);
  }

  isPlanted({ links }: Traced): boolean {
    return links.some(({ path }) => this.accessAt(path) === 'write');
  }

  shows(real: string): boolean {
    return ['read', 'write'].includes(this.accessAt(real));
  }

  accessAt(real: string): Access {
    const nearest = upFrom(real).find((path) => this.#mounts.has(path));
    if (nearest === undefined) return 'none';
    const { role } = this.#mounts.get(nearest)!;
    // Leave to read takes away no leave to write.
    const mayWrite = (role === 'read' || role === 'workspace') && this.#accessAbove(nearest) === 'write';
    return mayWrite ? 'write' : ROLES[role];
  }

  /** For bubblewrap. `cwd` is there even if nothing of it is shown. */
  toArguments(cwd: string): string[] {
    const start = trace(cwd);
    const steps = new Map<string, string[]>();
    const sealed = ['/'];
    if (!this.shows(start.real)) steps.set(start.real, ['--dir', start.real]);
    for (const [path, target] of [...this.#links, ...start.links.map((it) => [it.path, it.target] as const)])
      if (!this.shows(path)) steps.set(path, ['--symlink', target, path]);

    for (const [path, { isFile }] of this.#mounts) {
      const [access, above] = [this.accessAt(path), this.#accessAbove(path)];
      if (access === 'private') steps.set(path, PRIVATE.get(path)!);
      if (access === 'private' || access === above) continue;
      if (access !== 'none') steps.set(path, [access === 'write' ? '--bind' : '--ro-bind', path, path]);
      else steps.set(path, isFile ? ['--ro-bind', '/dev/null', path] : ['--tmpfs', path]);
      if (access === 'none' && !isFile) sealed.push(path);
      // A folder above it could be renamed, which would free its name or uncover it at the next start. A mount cannot.
      for (const folder of upFrom(dirname(path))) {
        if (this.accessAt(folder) !== 'write') break;
        steps.set(folder, ['--bind', folder, folder]);
      }
    }
    return [
      ...[...steps].sort(([a], [b]) => a.length - b.length).flatMap(([, words]) => words),
      ...sealed.filter((path) => !this.shows(path)).flatMap((path) => ['--remount-ro', path]),
      ...['--chdir', cwd],
    ];
  }

  #accessAbove(path: string): Access {
    return path === '/' ? 'none' : this.accessAt(dirname(path));
  }
}
