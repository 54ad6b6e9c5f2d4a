import { mkdirSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { attempt, PillionError, reworded } from '../../../base/errors.js';
import { quoted } from '../../../contract/file-content.js';
import type { ResolvedPath } from '../../../contract/workspace.js';
import { findLaunchFault } from '../../../manifest/launch-fault.js';
import { hasOwnFolder, type ExtensionDescriptor } from '../../../ports/descriptor.js';
import type { LaunchSpec } from '../../../ports/format.js';
import type { SandboxOptions } from '../../../ports/run-settings.js';
import {
  hintToGrant,
  IN_A_SANDBOX,
  lackingGrants,
  type Confinement,
  type Grants,
} from '../../../ports/sandbox.js';
import { isWithin } from '../../../storage/paths.js';
import type { SidecarSpec } from '../../sidecar/sidecar.js';
import type { Launcher, SidecarProcess } from '../launcher.js';
import { assertLinux, launchConfined, trySandbox } from './bubblewrap.js';
import { Code } from './code.js';
import { isDocument } from './documents.js';
import { trace } from './links.js';
import { addRuntime } from './runtime.js';
import { CACHES, CERTIFICATE_VARIABLE, PRIVATE_PLACES, systemPaths } from './system.js';
import { View } from './view.js';

export interface SandboxDeps {
  readonly launcher: Launcher;
  readonly workspaceRoot: string;
  /** The host's home, and the other folders of Pillion's. */
  readonly workspace: { readonly ownFolders: readonly string[] };
  readonly roster: {
    readonly entries: readonly { readonly path: string }[];
    readonly sidecars: ReadonlyMap<string, { readonly spec: SidecarSpec }>;
  };
  readonly events: { warn(error: PillionError): void };
}

/** Confines the processes of one instance. What they see is worked out anew for each. */
export class Sandbox implements Confinement {
  readonly network: boolean;
  readonly #id: string;
  readonly #userHomes = [homedir(), attempt(() => userInfo().homedir) ?? '/'].filter((it) => it !== '/');
  /** What it has been warned of. */
  readonly #told = new Set<string>();
  #latest: LaunchSpec | undefined;

  constructor(
    private readonly sidecar: SidecarSpec,
    private readonly grants: Grants,
    private readonly dataDir: string | undefined,
    private readonly deps: SandboxDeps,
  ) {
    this.#id = sidecar.extension.id;
    this.network = grants.network;
  }

  /** Starts a process, or throws. It never starts one unconfined. */
  launch(spec: LaunchSpec): SidecarProcess {
    assertLinux(this.#id);
    const view = this.#baseView('process');
    const withheld = this.#addCode(view, spec);
    for (const path of spec.needs?.read ?? []) view.addCode(path);
    for (const path of spec.needs?.write ?? []) this.#grant(view, path, 'write');
    for (const path of systemPaths(this.network)) view.addCode(path);
    for (const path of this.network ? this.#certificates(spec) : []) view.addCode(path);
    addRuntime(view, spec, this.#homeTest());

    this.#latest = spec;
    const env = { ...spec.env, ...this.#caches(view, spec) };
    const process = launchConfined({ ...spec, env }, view, this.network, this.deps.launcher);
    this.#warnOfLacks(withheld.filter((path) => !view.shows(path)));
    return process;
  }

  check(): Promise<void> {
    return trySandbox(this.#id, this.deps.launcher);
  }

  /** For a start that has failed. bubblewrap tells of its own trouble only by an exit code. */
  async explain(error: PillionError): Promise<PillionError> {
    if (error.code !== 'EXTENSION_EXITED') return error;
    const fault = this.#latest && findLaunchFault(this.#latest);
    if (fault) return this.#error(`could not be run. ${fault.problem}`, fault.hint);
    const hint = `${error.hint} ${IN_A_SANDBOX}`;
    return this.check().then(
      () => reworded(error, { hint }),
      (thrown: unknown) => (thrown instanceof PillionError ? thrown : error),
    );
  }

  shows(path: string): boolean {
    assertLinux(this.#id);
    return this.#baseView('process').shows(trace(path).real);
  }

  assertMay(action: 'read' | 'write' | 'remove', { path, realPath }: ResolvedPath): void {
    const refusal = (why: string, grants: SandboxOptions) =>
      new PillionError('SANDBOX_DENIED', {
        extension: this.#id,
        message: `"${this.#id}" may not ${action} ${quoted(path)}: ${why}.`,
        hint: hintToGrant(grants),
        details: { path },
      });
    if (action === 'read') {
      if (this.shows(realPath)) return;
      throw refusal('its sandbox does not show that', { read: [realPath] });
    }
    assertLinux(this.#id);
    const view = this.#baseView('service');
    this.#addCode(view);
    // A path that is granted and missing is made as a folder.
    const write = [trace(realPath).kind === 'missing' ? dirname(realPath) : realPath];
    if (view.accessAt(realPath) !== 'write')
      throw refusal("that is an extension's code, or its sandbox hides it", { write });
    const isGranted = this.grants.write.some((it) => isWithin(realPath, trace(it).real));
    const fromRoot = relative(trace(this.deps.workspaceRoot).real, realPath);
    if (!isGranted && !isDocument(fromRoot, this.sidecar.connector.documentFolders))
      throw refusal('without a grant, a confined extension changes only documents', { write });
  }

  /** What the host has decided, with nothing that an extension's files have a say in. */
  #baseView(of: 'process' | 'service'): View {
    const { workspaceRoot, workspace } = this.deps;
    const { extension } = this.sidecar;
    const view = new View();
    const [root, folder] = [trace(workspaceRoot), trace(extension.folder)];
    // The service has its own rule for a host's home that is the workspace too.
    const ownFolders = workspace.ownFolders.filter((it) => of === 'process' || it !== workspaceRoot);
    for (const path of [...this.#userHomes, ...ownFolders]) view.add(trace(path), 'hidden');
    if (root.real === '/') for (const path of PRIVATE_PLACES) view.add(trace(path), 'hidden');
    const { denyRead = [], denyWrite = [] } = extension.sandbox ?? {};
    // A rule that denies a folder also stands over what is granted below it.
    const isIn = (folders: readonly string[], path: string) =>
      folders.some((it) => isWithin(trace(path).real, trace(it).real));
    if (!isIn(denyRead, root.real)) view.add(root, of === 'service' ? 'served' : 'workspace');
    if (hasOwnFolder(extension)) view.add(folder, 'code');
    else if (extension.runtime && !isIn(denyRead, folder.real) && !this.#isSettingsFolder(folder.real))
      view.add(folder, 'workspace');
    if (this.dataDir) view.add(trace(this.dataDir), 'write');
    for (const role of ['write', 'read'] as const)
      for (const path of this.grants[role])
        if (!isIn(denyRead, path)) this.#grant(view, path, isIn(denyWrite, path) ? 'read' : role);
    // The service makes no links, so it is enough that it removes none of these.
    if (of === 'service')
      for (const { path } of [...root.links, ...folder.links])
        view.add({ real: path, links: [], kind: 'file' }, 'readOnly');
    if (view.isPlanted(root) || view.isPlanted(folder))
      throw this.#error(
        'may write a link by which the host finds the workspace or its folder, and so could show itself any other.',
        'Give the host the real path, or narrow what it may write.',
      );
    for (const path of denyWrite) view.protect(path, 'readOnly');
    for (const path of denyRead) view.add(trace(path), 'denied');
    return view;
  }

  #grant(view: View, path: string, role: 'read' | 'write'): void {
    const { real, links } = trace(path);
    // A repository and an extension bring their own links, and a later grant may make an earlier one's writable.
    const brought = [this.deps.workspaceRoot, this.sidecar.extension.folder].map((it) => trace(it).real);
    const writable = [...this.grants.write, this.dataDir ?? []].flat().map((it) => trace(it).real);
    const untrusted = [...writable, ...brought.filter((it) => !this.#holdsUserHome(it))];
    const link = links.find((it) => untrusted.some((folder) => isWithin(it.path, folder)));
    if (link)
      throw this.#error(
        `may ${role} ${path}, but ${link.path} is a link that an extension or a repository could have put there.`,
        `If it is meant to ${role} ${real}, grant that path itself.`,
      );
    if (role === 'write' && trace(path).kind === 'missing') mkdirSync(real, { recursive: true, mode: 0o700 });
    view.add(trace(path), role);
  }

  /** Gives the code that is linked to it, and not shown. */
  #addCode(view: View, spec?: LaunchSpec): string[] {
    const { extension, linked = [] } = this.sidecar;
    // Whoever may change what runs, or how, is not confined for long.
    if (!spec || this.grants.write.length > 0) {
      const { entries, sidecars } = this.deps.roster;
      const specs = [this.sidecar, ...[...sidecars.values()].map((it) => it.spec)];
      const files = specs.flatMap((it) => [...filesOf(it.extension), ...(it.linked ?? [])]);
      for (const path of new Set([...entries.map((it) => it.path), ...files])) view.protect(path);
      for (const folder of this.grants.write) view.protect(join(folder, '.git'));
    }
    const code = new Code(view, this.#homeTest());
    code.add(extension, linked, spec);
    return [...code.withheld];
  }

  /** npx, uvx and many others fail with no cache to write. Unless theirs is granted, they get one in the data folder. */
  #caches(view: View, { env }: LaunchSpec): Record<string, string> {
    const closed = Object.entries(CACHES).filter(([name, usual]) => {
      const path = env[name] ?? env[name.toUpperCase()] ?? join(env['HOME'] ?? homedir(), usual);
      return view.accessAt(trace(path).real) !== 'write';
    });
    return Object.fromEntries(closed.map(([name, usual]) => [name, join(this.dataDir ?? '/tmp', usual)]));
  }

  /** Only those that the host has named: a manifest could name any file. */
  #certificates({ env }: LaunchSpec): string[] {
    const given = Object.entries({ ...process.env, ...this.sidecar.env });
    return given.flatMap(([name, path]) =>
      path && CERTIFICATE_VARIABLE.test(name) && env[name] === path ? resolve(path) : [],
    );
  }

  #warnOfLacks(withheld: readonly string[]): void {
    const lacking = lackingGrants(this.sidecar.extension.sandbox, this.grants, this.deps.workspaceRoot);
    const tell = (what: string, grants: SandboxOptions) => {
      if (this.#told.has(what)) return;
      this.#told.add(what);
      const hint = hintToGrant(grants);
      this.deps.events.warn(
        new PillionError('SANDBOX_DENIED', { extension: this.#id, message: `"${this.#id}" ${what}`, hint }),
      );
    };
    if (lacking) tell('asks for more than its sandbox has, and runs without that.', lacking);
    if (withheld.length > 0)
      tell('links to code outside its project, which its sandbox does not show.', { read: withheld });
  }

  #homeTest(): (real: string) => boolean {
    const homes = [...this.#userHomes, ...this.deps.workspace.ownFolders].map((it) => trace(it).real);
    return (real) => homes.some((home) => isWithin(home, real));
  }

  #holdsUserHome(real: string): boolean {
    return this.#userHomes.some((home) => isWithin(trace(home).real, real));
  }

  /** As `~/.config/app`: its files are an application's, and no project. */
  #isSettingsFolder(real: string): boolean {
    if (dirname(real) === real) return false;
    return (
      (basename(real).startsWith('.') && this.#holdsUserHome(dirname(real))) ||
      this.#isSettingsFolder(dirname(real))
    );
  }

  #error(what: string, hint: string): PillionError {
    return new PillionError('SPAWN_FAILED', { extension: this.#id, message: `"${this.#id}" ${what}`, hint });
  }
}

function filesOf(extension: ExtensionDescriptor): string[] {
  return [...(hasOwnFolder(extension) ? [extension.folder] : []), extension.manifestPath];
}
