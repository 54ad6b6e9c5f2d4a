import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import type { HookPoints } from '../../contract/hook-point.js';
import { standardHooks } from '../../contract/standard-hooks.js';
import type { ReloadReport } from '../../contract/reload-report.js';
import type { Host } from '../../host/api.js';
import type { Pin } from '../../calls/api.js';
import { createHost } from '../../host/create-host.js';
import { defaults, type HostOptions } from '../../host/options.js';
import type { Timeouts } from '../../ports/settings.js';
import { invalidOptions } from '../../base/options.js';
import { implementService } from '../../calls/service-handlers.js';
import { SimulatedClock } from '../clock.js';
import type { FakeProcess } from '../fake-process.js';
import type { AnyScript, FakeContext, FakeScript } from '../fake-script.js';
import { FakeSidecars } from '../fake-sidecars.js';
import type { Files } from '../oracle/ledger.js';
import { Oracle } from '../oracle/oracle.js';
import type { Failure, Work } from '../oracle/work.js';
import {
  CALL_TIMEOUT_MS,
  CHUNKS,
  effects,
  MODEL,
  rolesOf,
  TRAIL,
  trailPoint,
  withModelParts,
} from './cast.js';
import { RealExtensions } from './real-extensions.js';

/** The model supplies the rest. */
export type SimulatedOptions<Hooks extends HookPoints = HookPoints> = Omit<
  HostOptions<Hooks>,
  (typeof OWN_OPTIONS)[number]
>;

const OWN_OPTIONS = ['extensions', 'launcher', 'clock', 'home'] as const;

interface Surroundings {
  /** Stands between the host and each fake's stdin. */
  readonly connect?: (stdin: Writable) => Writable;
  /** Those of real extensions. The oracle knows only the fakes. */
  readonly folders?: readonly string[];
}

interface RequestOptions {
  readonly work: Work;
  /** Lets go the process that the test has made to hold it. */
  finish?: () => void;
}

export interface HeldPin {
  readonly pin: Pin<HookPoints>;
  readonly work: Work;
}

/** An hour of health probes would make every run slow. */
const DRAIN_MS = 90_000;
/** Shorter than a call may take, so that one can outlast it. */
const IDLE_MS = 3_000;

/** A real host with fake sidecars on a simulated clock. Whatever is done to it, and comes of it, the oracle hears. */
export class Simulation {
  readonly clock = new SimulatedClock();
  readonly fakes = new FakeSidecars<HookPoints>();
  readonly host: Host<HookPoints>;
  readonly real: RealExtensions;
  readonly oracle: Oracle;
  readonly timeouts: Timeouts;
  readonly pins: HeldPin[] = [];
  hasStopped = false;

  readonly home = mkdtempSync(join(tmpdir(), 'pillion-home-'));
  readonly #requests: RequestOptions[] = [];
  readonly #greeted = new Set<FakeProcess>();

  constructor(cast: readonly AnyScript[], options: SimulatedOptions = {}, surroundings: Surroundings = {}) {
    const { connect = (stdin) => stdin, folders = [] } = surroundings;
    this.real = new RealExtensions(folders);
    const { clock, fakes } = this;
    const { watch } = options;
    const idleMs = options.activation === 'on-demand' ? (options.idleMs ?? IDLE_MS) : undefined;
    try {
      const taken = OWN_OPTIONS.find((name) => name in options);
      if (taken)
        throw invalidOptions(`checkReloads: host: there is no option "${taken}": the model sets it.`);
      this.timeouts = { ...defaults.timeouts, drainMs: DRAIN_MS, ...options.timeouts };
      this.oracle = new Oracle({
        roles: rolesOf(cast, options.restart),
        debounceMs: watch
          ? ((watch === true ? undefined : watch.debounceMs) ?? defaults.debounceMs)
          : undefined,
        limits: this.timeouts,
        idleMs,
        now: () => clock.now(),
        snapshot: () => this.host.snapshot(),
      });
      this.host = createHost<HookPoints>({
        ...options,
        extensions: [...cast.map((script) => this.#install(script)), ...this.real.entries],
        hooks: { ...(options.hooks ?? standardHooks), [TRAIL]: trailPoint },
        services: [...(options.services ?? []), this.#effects()],
        timeouts: this.timeouts,
        idleMs,
        restart: { ...options.restart, jitter: 0 },
        home: this.home,
        clock,
        launcher: (spec) => {
          if (!cast.some(({ name }) => name === spec.id)) return this.real.launcher(spec);
          const handle = fakes.launcher(spec);
          this.oracle.launched(fakes.get(spec.id).process);
          return { ...handle, stdin: connect(handle.stdin) };
        },
      });
    } catch (error) {
      this.#removeFolders();
      throw error;
    }
    this.host.events$.subscribe((event) => this.oracle.hear(event));
  }

  edit(name: string, flaw?: Files['flaw'], changes?: Partial<FakeScript<HookPoints>>): void {
    const fake = this.fakes.get(name);
    fake.edit({ ...changes, starts: flaw === 'slow' ? 'frozen' : flaw === 'crashes' ? flaw : 'normally' });
    if (flaw === 'manifest') fake.breakManifest();
    this.oracle.edited(name, { revision: fake.revision, flaw });
  }

  /** Starts the host, if it is not started yet. */
  reload(force = false): Promise<ReloadReport> {
    const { host, oracle } = this;
    const request = oracle.reloads.requested(force);
    const report = oracle.ledger.generation === 0 ? host.start() : host.reload({ force });
    report.then(
      (it) => oracle.reloads.answered(request, it),
      () => oracle.reloads.answered(request, undefined),
    );
    return report;
  }

  /** @param held The first extension that it reaches keeps it until `finish`. */
  call(held = false, on?: HeldPin, signal?: AbortSignal): void {
    const { work: rules } = this.oracle;
    const work = rules.begin('call', { held, pin: on?.work });
    (on?.pin ?? this.host).intercept(TRAIL, { trail: [] }, { meta: this.track(work), signal }).then(
      (result) => rules.called(work, { ...result, ...(result.payload as { trail: number[] }) }),
      (error: Failure) => (signal?.aborted ? rules.open.delete(work) : rules.failed(work, error)),
    );
  }

  /** It stays open after its first chunk, until `finish`. */
  stream(provider: string, on?: HeldPin): void {
    const { work: rules } = this.oracle;
    const work = rules.begin('stream', { held: true, provider, pin: on?.work });
    const chunks: number[][] = [];
    const options = { meta: this.track(work) };
    (on?.pin ?? this.host).stream(`plugin/${provider}/${MODEL}`, { messages: [] }, options).subscribe({
      next: ({ text = '' }) => chunks.push(text.split(' ').map(Number)),
      complete: () => rules.streamed(work, chunks, CHUNKS),
      error: (error: Failure) => rules.failed(work, error),
    });
  }

  /** Lets every held call and stream go on. */
  finish(): void {
    for (const { work, finish } of this.#requests) {
      work.held = false;
      finish?.();
    }
  }

  pin(options?: Parameters<Host['pin']>[0]): HeldPin {
    const { work: rules, ledger } = this.oracle;
    const taken = this.host.pin(options);
    const work = rules.begin('pin');
    // During a stop-first handover, asking a pin for its generation would make it take one early.
    if (!ledger.isHandover) work.generation = ledger.generation;
    const releaseTaken = taken.release.bind(taken);
    const release = () => (rules.open.delete(work), releaseTaken());
    return { pin: Object.assign(taken, { release, [Symbol.dispose]: release }), work };
  }

  crash(process: FakeProcess | undefined): void {
    if (process) this.oracle.crashed(process);
    process?.crash('The test has crashed it.');
  }

  hang(process: FakeProcess | undefined): void {
    if (process) this.oracle.hurt(process);
    process?.freeze();
  }

  /** Every process, of whatever generation, asks the host for an effect. */
  provokeEffects(): void {
    for (const process of this.fakes.running) if (this.#greeted.has(process)) this.#askForEffect(process);
  }

  stop(): Promise<void> {
    this.oracle.ledger.stopping = true;
    return this.host.stop().then(() => {
      this.oracle.stopped();
      this.hasStopped = true;
    });
  }

  /** Leaves nothing behind, whatever state the host is in. */
  async dispose(): Promise<void> {
    void this.host.stop();
    for (const process of this.fakes.running) process.crash();
    await this.real.kill();
    await this.clock.advance(0);
    this.#removeFolders();
  }

  #removeFolders(): void {
    this.fakes.dispose();
    rmSync(this.home, { recursive: true, force: true });
  }

  #install(script: AnyScript): string {
    const fake = this.fakes.add(
      withModelParts(script, {
        started: ({ process }) => (this.#greeted.add(process), this.#askForEffect(process)),
        serving: (context) => this.serve(context),
      }) as FakeScript<HookPoints>,
    );
    const flaw = script.starts === 'frozen' ? 'slow' : undefined;
    this.oracle.ledger.files.set(fake.name, { revision: fake.revision, flaw });
    return fake.path;
  }

  /** Gives the `meta` by which the fakes know it. */
  track(work: Work): number {
    return this.#requests.push({ work }) - 1;
  }

  /**
   * Resolves when the process may go on with the work that it serves.
   *
   * @param checkedBy For a tool: the pids that its arguments have passed.
   */
  async serve({ meta, process, signal }: FakeContext, checkedBy?: readonly number[]): Promise<void> {
    const request = this.#requests[meta as number];
    if (!request) return;
    const { work } = request;
    this.oracle.work.asked(work, process.extension);
    this.oracle.sleep.busy(process);
    if (checkedBy) this.oracle.work.toolRan(checkedBy);
    if (!work.held || work.asked.size > 1) return;
    // A process that keeps a call to its deadline is at fault, like one that hangs.
    const atFault = () => work.kind !== 'stream' && this.oracle.hurt(process);
    const timer = this.clock.setTimeout(atFault, CALL_TIMEOUT_MS - 1);
    work.heldBy = process;
    await new Promise<void>((resolve) => {
      request.finish = resolve;
      signal.addEventListener('abort', () => resolve());
    });
    work.heldBy = undefined;
    this.clock.clearTimeout(timer);
  }

  #askForEffect(process: FakeProcess): void {
    this.oracle.askedForEffect(process);
    // A refusal is the fence at work. The oracle notices an effect that is missing.
    process.callService(effects.name, 'have', { pid: process.pid, inCall: false }).catch(() => {});
  }

  #effects() {
    return implementService(effects, {
      have: ({ pid, inCall }) => {
        const process = this.oracle.ledger.process(pid);
        if (process && !inCall) this.oracle.hadEffect(process);
        return null;
      },
    });
  }
}
