import { join } from 'node:path';
import type { Actor } from 'xstate';
import * as z from 'zod/mini';
import { attempt } from '../../base/errors.js';
import { abortSignal, checkOptions, options as optionsOf } from '../../base/options.js';
import type { leaseMachine } from '../../machines/lease.js';
import type { Binding, Caller } from '../../ports/feature.js';
import type { KeyChange } from '../state/write-queue.js';
import { recordState } from './checkpoints/state-changes.js';
import { handlers } from './service.js';
import { bytesOf } from '../../contract/file-content.js';
import { Semaphore } from '../../base/semaphore.js';
import { Journal, type Retention } from './checkpoints/journal.js';
import { Rewinder } from './checkpoints/rewind.js';
import type { StateStore } from '../state/store.js';
import { ChangeQueue, type ChangeQueueOptions, type ChangeNeeds } from './change-queue.js';
import type { ChangeOptions, Workspace, WorkspaceFiles, WriteOptions } from '../../contract/workspace.js';
import { destinationOf } from './confine.js';
import { Disk } from './disk.js';
import { sectionOver, stopped } from './errors.js';
import { Lease, type LeaseDeps, type Runs } from './lease.js';
import { WorkspaceLock } from './lock.js';
import { Protection, type ProtectionOptions } from './protection.js';
import { createReader, type Reader } from './reader.js';
import { Writer } from './writer.js';

const scoped = { scope: z.string() };
const changing = { ...scoped, signal: abortSignal };
const writing = optionsOf({ ...changing, mode: z.int().check(z.minimum(0), z.maximum(0o777)) });
const optionSchemas = {
  write: writing,
  create: writing,
  remove: optionsOf(changing),
  exclusive: optionsOf(changing),
  checkpoint: optionsOf({ ...changing, label: z.string().check(z.maxLength(1024)) }),
  rewind: optionsOf({ ...changing, dryRun: z.boolean() }),
  checkpoints: optionsOf(scoped),
  dropCheckpoints: optionsOf(scoped),
};

export interface WorkspaceDeps extends LeaseDeps, ChangeQueueOptions, ProtectionOptions {
  readonly home: string;
  readonly leaseFolder: string | undefined;
  readonly retention: Retention;
  stateStore(this: void): Promise<StateStore>;
}

type Enter = <T>(caller: Caller, needs: ChangeNeeds, work: () => Promise<T>) => Promise<T>;

/** One host's workspace: its files, its lease and its checkpoints, and the handles that reach them. */
export class HostWorkspace {
  readonly handlers = handlers;
  readonly lease: Lease;
  readonly journal: Journal;
  readonly #changes: ChangeQueue;
  readonly #readerFor: (sandbox: Caller['sandbox']) => Reader;
  readonly #writer: Writer;
  readonly #rewinder: Rewinder;
  #isClosed = false;

  constructor(deps: WorkspaceDeps, leaseActor: Actor<typeof leaseMachine>, runs: Runs) {
    const { root, home, events, leaseFolder, retention, stateStore } = deps;
    // Resolved once: the lease, the journal and every path must mean one folder, even if a link is changed.
    let resolved: string | undefined;
    const realRoot = async () => (resolved ??= await destinationOf(root));
    const lock = new WorkspaceLock(realRoot, leaseFolder);
    this.lease = new Lease(lock, leaseActor, runs, deps);
    const journal = new Journal(join(home, 'checkpoints'), realRoot, retention, (it) => events.warn(it));
    this.journal = journal;
    const disk = new Disk(this.lease, lock);
    this.#changes = new ChangeQueue(this.lease, deps);
    const protection = new Protection(realRoot, deps);
    this.#readerFor = (sandbox) =>
      createReader(realRoot, (place) => protection.assertMayRead(place), sandbox);
    this.#writer = new Writer(realRoot, protection, this.lease, disk, journal, events);
    this.#rewinder = new Rewinder({ realRoot, protection, disk, journal, stateStore, events });
  }

  boundTo(binding: Binding): Omit<Workspace, 'root' | 'beginRun'> {
    const changes = this.#changes;
    return {
      ...this.#files(binding, (caller, needs, work) => changes.write(caller, needs, work)),
      exclusive: async (work, options) => {
        const caller = this.#caller(binding, 'exclusive', options);
        return changes.write(caller, {}, () => this.#section(caller, work));
      },
      checkpoint: async (options) => {
        const caller = this.#caller(binding, 'checkpoint', options);
        return changes.between(caller, () => this.journal.mark(caller.scope, options?.label));
      },
      checkpoints: async (options) => this.journal.list(this.#caller(binding, 'checkpoints', options).scope),
      dropCheckpoints: async (options) => {
        const caller = this.#caller(binding, 'dropCheckpoints', options);
        return changes.between(caller, () => this.journal.drop(caller.scope));
      },
      rewind: async (checkpoint, options) => {
        const caller = this.#caller(binding, 'rewind', options);
        const id = typeof checkpoint === 'string' ? checkpoint : String(checkpoint?.id);
        const check = () => this.journal.find(id, caller.scope);
        if (options?.dryRun) return check().then(() => this.#rewinder.preview(id));
        // Nothing is awaited before this, so it has its place among the writes in the order of the calls.
        return changes.write(caller, { check }, async () => {
          await check();
          return this.#rewinder.rewind(id, () => this.lease.keepFor(caller.scope));
        });
      },
    };
  }

  /** Call it under the lock of a state's file, before the changes are written. */
  recordState(changes: readonly KeyChange[]): Promise<void> {
    return recordState(this.journal, changes);
  }

  async close(): Promise<void> {
    await this.#changes.close();
    this.#isClosed = true;
    await this.journal.close();
  }

  #files(binding: Binding, enter: Enter): WorkspaceFiles {
    const put = async (isNew: boolean, path: string, content: unknown, options?: WriteOptions) => {
      const caller = this.#caller(binding, isNew ? 'create' : 'write', options);
      const [bytes, mode] = [bytesOf(path, content), options?.mode];
      const needs = { bytes: bytes.length, check: () => this.#writer.placeTo('write', path, caller) };
      return enter(caller, needs, () => this.#writer.write(path, bytes, mode, isNew, caller));
    };
    return {
      // A handle that may no longer act may still read. That of an extension always says whose it is.
      ...this.#readerFor(attempt(binding)?.sandbox),
      write: (path, content, options) => put(false, path, content, options),
      create: (path, content, options) => put(true, path, content, options),
      remove: async (path, options) => {
        const caller = this.#caller(binding, 'remove', options);
        const needs = { check: () => this.#writer.placeTo('remove', path, caller) };
        return enter(caller, needs, () => this.#writer.remove(path, caller));
      },
    };
  }

  /** Its changes have the lease and the turn already. They still go one by one, and it ends only when they have. */
  async #section<T>(caller: Caller, work: (files: WorkspaceFiles) => T | Promise<T>): Promise<T> {
    const queue = new Semaphore();
    let isOver = false;
    const enter: Enter = (_, __, change) => {
      if (this.#isClosed) throw stopped();
      if (isOver) throw sectionOver();
      return queue.run(change);
    };
    this.lease.assertHeld();
    try {
      return await work(this.#files(() => caller, enter));
    } finally {
      isOver = true;
      await queue.run(async () => {});
    }
  }

  #caller(binding: Binding, method: keyof typeof optionSchemas, options: ChangeOptions | undefined): Caller {
    if (options !== undefined) checkOptions(optionSchemas[method], options, `workspace.${method}`);
    const bound = binding();
    const { scope = bound.scope, signal } = options ?? {};
    return { ...bound, scope, signals: signal ? [...bound.signals, signal] : bound.signals };
  }
}
