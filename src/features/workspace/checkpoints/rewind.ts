import type { EventSink } from '../../../ports/events.js';
import type { DataKey } from '../../../storage/stored-name.js';
import type { StateStore } from '../../state/store.js';
import type { RewindReport } from '../../../contract/workspace.js';
import type { Disk } from '../disk.js';
import type { Protection } from '../protection.js';
import { unavailable } from './errors.js';
import type { Journal } from './journal.js';
import { FileRewind, type FileOutcome } from './rewind-files.js';
import { extensionsOn, planState, recordState, type StateOutcome } from './state-changes.js';

export interface RewindDeps {
  readonly realRoot: () => Promise<string>;
  readonly protection: Protection;
  readonly disk: Disk;
  readonly journal: Journal;
  stateStore(this: void): Promise<StateStore>;
  readonly events: EventSink;
}

/** Takes files and state back to a checkpoint. Each step is atomic, and a second attempt ends what a first began. */
export class Rewinder {
  constructor(private readonly deps: RewindDeps) {}

  async preview(id: string): Promise<RewindReport> {
    const { files, states } = await this.#plan(id);
    return reportOf(id, files.outcome, [...states.values()]);
  }

  /** The caller has the lease and the turn. `began` is called when nothing is left that would refuse it. */
  async rewind(id: string, began: () => void): Promise<RewindReport> {
    const { disk, journal, events } = this.deps;
    const { files, states, scope } = await this.#plan(id);
    await journal.whileRewinding(id, async () => {
      began();
      await files.apply(disk, journal);
      for (const extension of states.keys()) states.set(extension, await this.#rewindState(id, extension));
    });
    const report = reportOf(id, files.outcome, [...states.values()]);
    events.emit({ type: 'workspace.rewound', report, ...(scope !== undefined && { scope }) });
    return report;
  }

  /** Reads all that the rewind needs, so that damaged data stops it before its first change. */
  async #plan(id: string) {
    const { realRoot, protection, journal, stateStore } = this.deps;
    try {
      const log = await journal.undoLogOf(id);
      const files = await FileRewind.plan(await realRoot(), protection, log);
      const states = new Map<DataKey, StateOutcome>();
      for (const extension of extensionsOn(log)) {
        const store = await stateStore();
        if (await store.isOwn(extension))
          states.set(extension, (await planState(log, extension, await store.read(extension))).outcome);
      }
      return { files, states, scope: log.mark.scope };
    } catch (thrown) {
      throw unavailable(thrown);
    }
  }

  /** Planned anew under the state's lock: a write is either before it, and undone, or after it, and stands. */
  async #rewindState(id: string, extension: DataKey): Promise<StateOutcome> {
    const { journal, stateStore } = this.deps;
    let outcome: StateOutcome = { state: [], conflicts: [] };
    const store = await stateStore();
    await store.replace(extension, async (stored) => {
      const plan = await planState(await journal.undoLogOf(id), extension, stored);
      await recordState(journal, plan.changes);
      outcome = plan.outcome;
      return plan.next;
    });
    return outcome;
  }
}

function reportOf(
  checkpoint: string,
  { files, conflicts }: FileOutcome,
  states: StateOutcome[],
): RewindReport {
  return {
    checkpoint,
    files,
    state: states.flatMap(({ state }) => state),
    conflicts: [...conflicts, ...states.flatMap((it) => it.conflicts)],
  };
}
