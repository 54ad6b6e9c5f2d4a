import type { HostEvent } from '../../src/entries/index.js';
import {
  endedBetween,
  isRunning,
  isServing,
  processesOf,
  type Expectation,
  type Process,
} from './expectation.js';
import type { Caller, Puppet, Stage } from './stage.js';

const WAITS = 'waits';
const PATIENCE_MS = 15_000;

export const nameOf = (key: string) => key.split('@')[0]!;
const label = ({ key, revision }: { key?: string; revision?: number }) => `${key} of revision ${revision}`;

/** The processes that answer a call, or why none does. */
function expectedAnswer(it: Expectation, keys: string[], isPinned: boolean) {
  const members = processesOf(it, keys);
  const isRequired = ({ name }: Process) => it.cast.some((its) => its.name === name && its.required);
  const down = members.filter(({ state, hasJoined }) => state === 'gone' && hasJoined);
  const hasDown = (fate: Process['fate']) => down.some((process) => process.fate === fate);
  const isHandingOver = it.phase === 'quiescing';
  if (isPinned && (isHandingOver || hasDown('made way'))) return 'EXTENSION_REPLACED';
  if (isHandingOver || down.some(({ awaitsSuccessor }) => awaitsSuccessor)) return WAITS;
  if (hasDown('expired')) return 'DRAIN_EXPIRED';
  if (down.some(isRequired)) return 'EXTENSION_DOWN';
  return members.filter(isServing).map(label).sort();
}

/** What the expectation says that a host's user sees. */
export function expectedOutcome(it: Expectation) {
  const takesCalls = it.members && it.phase !== 'stopped';
  return {
    launched: processesOf(it)
      .filter(({ revision }) => revision)
      .map(label)
      .sort(),
    running: processesOf(it).filter(isRunning).map(label).sort(),
    reports: it.reports,
    answer: takesCalls ? expectedAnswer(it, it.members!, false) : undefined,
    pinnedAnswers: takesCalls ? it.pins.map((keys) => keys && expectedAnswer(it, keys, true)) : [],
    outOfOrder: [] as string[],
  };
}

/** Gathers what a host's user does see, from its events, its processes and the answers to calls. */
export class Observer {
  /** One for each generation that has a new process, if the scene is pinned. Released ones are null. */
  readonly pins: (ReturnType<Stage['pin']> | null)[] = [];
  readonly #keys: string[] = [];
  readonly #reports: Expectation['reports'] = [];
  readonly #overlaps: string[] = [];
  /** For each sidecar whose process was told to stop, those that ran at that moment. */
  readonly #ranAtStop = new Map<string, Puppet[]>();

  constructor(
    private readonly stage: Stage,
    private readonly scene: Pick<Expectation, 'cast' | 'pinned'>,
  ) {
    stage.host.events$.subscribe((event) => this.#hear(event));
  }

  processOf(key: string): Puppet | undefined {
    const name = nameOf(key);
    return this.stage.processes(name)[this.#keys.filter((it) => nameOf(it) === name).indexOf(key)];
  }

  /** `it` says only which calls to make, and how long to wait for them. */
  async outcome(before: Expectation, it: Expectation): Promise<ReturnType<typeof expectedOutcome>> {
    const { answer, pinnedAnswers } = expectedOutcome(it);
    const labels = (puppets: Puppet[]) => puppets.map((puppet) => this.#label(puppet)).sort();
    return {
      launched: labels(this.#puppets),
      running: labels(this.#puppets.filter((puppet) => puppet.isRunning())),
      reports: this.#reports,
      answer: answer && (await this.#ask(this.stage.host, answer === WAITS)),
      pinnedAnswers: answer
        ? await Promise.all(
            this.pins.map(async (pin, at) => pin && this.#ask(pin, pinnedAnswers[at] === WAITS)),
          )
        : [],
      outOfOrder: [...this.#earlyStops(endedBetween(before, it)), ...this.#overlaps],
    };
  }

  get #puppets() {
    return this.scene.cast.flatMap(({ name }) => this.stage.processes(name));
  }

  #stopsFirst(key: string) {
    return this.scene.cast.some(({ name, runtime }) => name === nameOf(key) && runtime?.stopFirst);
  }

  #label(puppet: Puppet | undefined) {
    return label({
      key: this.#keys.find((key) => this.processOf(key) === puppet),
      revision: puppet?.revision,
    });
  }

  #hear(event: HostEvent) {
    if (event.type === 'sidecar.state') {
      const { key, state, extension } = event;
      const running = this.#puppets.filter((puppet) => puppet.isRunning());
      if (state === 'draining' && !this.#ranAtStop.has(key)) this.#ranAtStop.set(key, running);
      if (state !== 'initializing') return;
      const hasRival = this.#keys.some(
        (old) => nameOf(old) === extension && running.includes(this.processOf(old)!),
      );
      if (hasRival && this.#stopsFirst(key)) this.#overlaps.push(`${key} started beside its predecessor`);
      this.#keys.push(key);
    }
    if (event.type !== 'reload.finished') return;
    const { status, started, stopped } = event.report;
    this.#reports.push({
      rolledBack: status === 'rolled-back',
      started: started.toSorted(),
      stopped: stopped.toSorted(),
    });
    if (this.scene.pinned && started.length > 0) this.pins.push(this.stage.pin());
  }

  /** A call that should wait is given up as soon as the host is at rest, so that no timeout plays a part. */
  async #ask(caller: Caller, shouldWait: boolean) {
    const giveUp = new AbortController();
    const signal = shouldWait ? giveUp.signal : AbortSignal.timeout(PATIENCE_MS);
    const answer = caller.intercept('input.receive', { text: 'hi' }, { signal }).then(
      ({ payload }) => {
        const pids = payload.text.split(' ').slice(1).map(Number);
        return pids.map((pid) => this.#label(this.#puppets.find((it) => it.pid === pid))).sort();
      },
      (error: { code: string }) => (signal.aborted ? WAITS : error.code),
    );
    if (shouldWait) await this.stage.clock.advance(0);
    giveUp.abort();
    return answer;
  }

  /** Of those that stop together, dependents are gone before their dependencies are told to go. */
  #earlyStops(ended: Process[]) {
    return ended.flatMap(({ key, needs }) =>
      needs
        .filter((need) => ended.some((it) => it.key === need))
        .filter((need) => [key, need].every((it) => this.#ranAtStop.get(need)?.includes(this.processOf(it)!)))
        .map((need) => `${need} was stopped while ${key} ran`),
    );
  }
}
