import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createProcessLauncher, type Launcher } from '../actors/process/launcher.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import { PillionError } from '../base/errors.js';
import { toJson } from '../base/json.js';
import { suggest } from '../base/suggest.js';
import { FakeProcess } from './fake-process.js';
import { checkScript, manifestOf, type AnyScript, type FakeScript } from './fake-script.js';

/** A real folder with a manifest, whose processes are played in memory. */
export class FakeExtension<Hooks extends HookPoints = StandardHooks> {
  /** What to list in a host's `extensions`. */
  readonly path: string;
  /** Every process that it has had, oldest first. */
  readonly processes: FakeProcess[] = [];
  #script: AnyScript;
  #revision = 0;

  /** @internal */
  constructor(path: string, script: FakeScript<Hooks>) {
    this.path = path;
    this.#script = script as AnyScript;
    checkScript(this.#script);
    this.edit();
  }

  get name(): string {
    return this.#script.name;
  }

  /** The version of its files: 1, and one more for each edit. */
  get revision(): number {
    return this.#revision;
  }

  /** @internal That of its files. */
  get stateVersion(): number {
    return this.#script.state?.version ?? 0;
  }

  /** Its newest process. */
  get process(): FakeProcess {
    const process = this.processes.at(-1);
    if (process) return process;
    throw new PillionError('HOST_NOT_STARTED', {
      extension: this.name,
      message: `The fake "${this.name}" has had no process yet.`,
      hint: 'List its path in a host that has the launcher of its FakeSidecars, and start that host.',
    });
  }

  /** Changes its files, as saving in an editor would. Processes that already run keep their script. */
  edit(changes: Partial<Omit<FakeScript<Hooks>, 'name'>> = {}): void {
    checkScript({ ...this.#script, ...(changes as Partial<AnyScript>) });
    this.#script = { ...this.#script, ...(changes as Partial<AnyScript>) };
    mkdirSync(this.path, { recursive: true });
    writeFileSync(join(this.path, 'revision'), String(++this.#revision));
    writeFileSync(join(this.path, 'pillion.json'), toJson(manifestOf(this.#script), ''));
  }

  /** Leaves its manifest unreadable until the next edit. */
  breakManifest(): void {
    writeFileSync(join(this.path, 'pillion.json'), `{ "name": "${this.name}", "runtime": `);
  }

  /** @internal */
  launch(): FakeProcess {
    this.processes.push(new FakeProcess(this.#script, this.#revision));
    return this.process;
  }
}

/**
 * Scripted extensions that run in memory and speak the real wire.
 *
 * @example
 * using fakes = new FakeSidecars();
 * const guard = fakes.add({ name: 'guard', intercept: { 'tool.before': () => ({ decision: 'block' }) } });
 * const host = createHost({ extensions: [guard.path], launcher: fakes.launcher });
 */
export class FakeSidecars<Hooks extends HookPoints = StandardHooks> {
  /** A temporary folder, which holds those of the fakes. */
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'pillion-fakes-')));
  /** For a host's `launcher` option. */
  readonly launcher: Launcher;
  readonly #extensions = new Map<string, FakeExtension<Hooks>>();

  /** @param others Starts every extension that is not one of these fakes. */
  constructor(others: Launcher = createProcessLauncher()) {
    this.launcher = (spec) => {
      const fake = this.#extensions.get(spec.id);
      return fake?.path === spec.cwd ? fake.launch().handle : others(spec);
    };
  }

  /** The processes of all fakes that are running now. */
  get running(): FakeProcess[] {
    return [...this.#extensions.values()].flatMap(({ processes }) => processes.filter((it) => it.running));
  }

  add(script: FakeScript<Hooks>): FakeExtension<Hooks> {
    const { name } = script;
    if (typeof name !== 'string' || !/^\w[\w.-]*$/.test(name) || this.#extensions.has(name)) {
      throw new PillionError('INVALID_OPTIONS', {
        message: `A fake cannot be named ${JSON.stringify(name)}.`,
        hint: 'Give each fake a name of its own, of letters, digits, dots and dashes.',
      });
    }
    const extension = new FakeExtension(join(this.folder, name), script);
    this.#extensions.set(name, extension);
    return extension;
  }

  get(name: string): FakeExtension<Hooks> {
    const extension = this.#extensions.get(name);
    if (extension) return extension;
    throw new PillionError('INVALID_OPTIONS', {
      message: `There is no fake "${name}". ${suggest(name, this.#extensions.keys())}`,
      hint: 'Use the name in its script.',
    });
  }

  /** Ends what still runs, and removes the folder. Safe to repeat. */
  dispose(): void {
    for (const process of this.running) process.crash();
    rmSync(this.folder, { recursive: true, force: true });
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
