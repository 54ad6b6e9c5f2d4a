import { BehaviorSubject, Subject } from 'rxjs';
import type { ExtensionDescriptor, RestartOptions } from '../../ports/descriptor.js';
import type { AcceptedOffer } from './offer.js';
import type { EventSink } from '../../ports/events.js';
import type { ResolvedRunSettings } from '../../ports/run-settings.js';
import type { Timeouts } from '../../ports/settings.js';
import type { SidecarContext, SidecarPhase, SidecarState, StopReason } from '../../machines/sidecar.js';
import type { Role } from '../../machines/wards.js';
import type { FullClock } from '../../base/clock.js';
import { ThreadBudget } from '../../base/thread-budget.js';
import type { Connector } from '../../ports/connector.js';
import type { Greeting, Peer } from '../../ports/peer.js';
import type { PillionError } from '../../base/errors.js';
import type { ModelDescriptor } from '../../contract/schemas/provider.js';
import { Work, type Call } from '../../ports/work.js';
import { Gate, passGates } from './gate.js';
import type { Recalled } from './kept-offers.js';
import type { Instance } from './instance.js';
import { LearnedSecrets } from '../process/learned-secrets.js';
import { downError, faultOf, startTimedOut, timeoutError, withdrawalOf } from './sidecar-errors.js';
import { StallDetector } from './stall-detector.js';
import { Turns } from './turns.js';
import { DeadlinePause } from './deadline-pause.js';
import { runsOnDemand } from './sleep.js';
import { definedFields } from '../../base/collections.js';

export interface SidecarSpec extends ResolvedRunSettings {
  readonly key: string;
  readonly extension: ExtensionDescriptor;
  readonly connector: Connector;
  readonly required: boolean;
  /** Absent for the application's own. */
  readonly source?: string;
  readonly config: unknown;
  readonly env: Readonly<Record<string, string>>;
  readonly restart: RestartOptions;
  /** For a sandbox: the packages and modules that it loads from outside its folder. */
  readonly linked?: readonly string[];
  /** The ids of the extensions that it cannot start without. */
  readonly needs: readonly string[];
  /** Stand for its manifest, its settings and its files, as it was planned. */
  readonly stamps: { readonly manifest: string; readonly config: string; readonly files: string };
  /** Whether the folder still holds what this sidecar was planned from. Rejects if the machine cannot tell now. */
  isCurrent(): Promise<boolean>;
  /** Awaited just before its first process starts. A rejection fails that start. */
  readonly beforeStart?: () => Promise<void>;
}

export interface SidecarDeps {
  readonly clock: FullClock;
  readonly timeouts: Timeouts;
  readonly events: EventSink;
}

type Send<T> = (peer: Peer, work: Work) => Promise<T>;

/** What a call wants of a sidecar. */
export interface RequestOptions {
  /** As in `"guard" did not answer <what>`. */
  readonly what: string;
  readonly timeoutMs: number;
  /** A call that cannot do without the sidecar waits for its restart, and tries it even when it is unhealthy. */
  readonly required: boolean;
  /** The caller has set the deadline, so missing it says nothing of the sidecar's health. */
  readonly isCallersDeadline?: boolean;
}

const states: Record<SidecarPhase, SidecarState> = {
  loaded: 'loaded',
  initializing: 'initializing',
  ready: 'ready',
  unhealthy: 'degraded',
  stalled: 'degraded',
  restarting: 'degraded',
  outdated: 'degraded',
  fallingAsleep: 'draining',
  asleep: 'loaded',
  waking: 'initializing',
  resting: 'loaded',
  draining: 'draining',
  stopped: 'stopped',
};

const isOfSleep = (phase: SidecarPhase) =>
  phase === 'fallingAsleep' || phase === 'asleep' || phase === 'waking' || phase === 'resting';

/**
 * A sidecar as calls see it. Its machine decides the phase; this holds what must stay out of a
 * machine (the process, errors, work in flight).
 */
export class Sidecar {
  readonly id: string;
  readonly key: string;
  phase: SidecarPhase = 'loaded';
  stopReason: StopReason | null = null;
  /** Since the last reload that started it. */
  restarts = 0;
  recentRestarts = 0;
  instance: Instance | undefined;
  greeting: Greeting | undefined;
  /** The latest. Each generation keeps the one that it was built on. */
  offer: AcceptedOffer | undefined;
  /** Why it is degraded or stopped. */
  error: PillionError | undefined;
  /** What work that needs it fails with, required or not, once it was taken away. */
  withdrawal: PillionError | undefined;
  /** The reload under way has stopped it, so that reload's report lists it. */
  awaitsSuccessor = false;
  /** If it came up after its own reload's cutover, the generation that let it in. Otherwise 0. */
  joinedLateIn = 0;
  /** The active generation is without it, though an older one had it. */
  isSuperseded = false;
  /** It sleeps when it is idle. */
  readonly onDemand: boolean;
  /** From when it falls asleep until it is awake, or has made way for a successor. */
  isDormant = false;
  /** Those of its own that the host is serving, questions among them. Counted only if it runs on demand. */
  requestsToHost = 0;
  /** Speaks when one of those has ended. */
  readonly served$ = new Subject<void>();

  /** As the reload machine has announced it. Nothing else sets it. */
  readonly role$ = new BehaviorSubject<Role>('staged');
  readonly changes$ = new Subject<void>();
  readonly stalls = new StallDetector();

  readonly #works = new Set<Work>();
  readonly deadlinePause = new DeadlinePause(this.#works);
  readonly secrets = new LearnedSecrets();
  readonly budget = new ThreadBudget();
  readonly gate: Gate = new Gate(this);
  /** If its calls at once are limited. */
  readonly turns: Turns | undefined;
  readonly #limitsCalls: boolean;

  constructor(
    readonly spec: SidecarSpec,
    readonly deps: SidecarDeps,
  ) {
    this.id = spec.extension.id;
    this.key = spec.key;
    this.onDemand = runsOnDemand(spec);
    const { concurrentCalls, callMs } = spec.limits;
    this.turns = concurrentCalls === undefined ? undefined : new Turns(this, concurrentCalls);
    this.#limitsCalls = (concurrentCalls ?? callMs) !== undefined;
    this.role$.subscribe(() => this.changes$.next());
  }

  get state(): SidecarState {
    return states[this.phase];
  }

  get isServing(): boolean {
    return this.state === 'ready' || this.state === 'degraded' || this.isDormant;
  }

  /** It may still get into a generation, and takes no call before then. */
  get isJoining(): boolean {
    return this.role$.value === 'staged';
  }

  get startMs(): number {
    const { extension, limits } = this.spec;
    return Math.min(extension.startMs ?? this.deps.timeouts.startMs, limits.startMs ?? Infinity);
  }

  get shutdownMs(): number {
    return this.greeting?.shutdownMs ?? this.deps.timeouts.shutdownMs;
  }

  /** Those of its last process that shook hands, so that a model stays listed through a restart. */
  models: () => readonly ModelDescriptor[] = () => [];

  /** Takes what an earlier process said of itself, in place of a handshake. */
  recall({ offer, greeting, models }: Recalled): void {
    this.offer = offer;
    this.greeting = greeting;
    this.models = () => models;
  }

  /** Takes a phase from the machine. */
  enter(phase: SidecarPhase, context: SidecarContext): void {
    const wasRestarting = this.phase === 'restarting';
    const hasFailedToWake = this.phase === 'waking' && (phase === 'asleep' || phase === 'resting');
    this.phase = phase;
    this.isDormant = isOfSleep(phase) || (this.isDormant && phase === 'outdated');
    if (phase === 'waking') this.gate.isWanted$.next(false);
    if (hasFailedToWake) this.#noteFailedWake();
    this.recentRestarts = context.recentRestarts;
    if (phase === 'ready' || phase === 'waking') this.error = undefined;
    if (phase === 'restarting') {
      this.restarts++;
      this.gate.noteRestart(!wasRestarting && context.recentRestarts === 1 && !!this.instance?.isFailing);
    }
    if (context.stopReason && !this.stopReason) this.#noteStop(context.stopReason);
    if (phase === 'restarting' || phase === 'draining') {
      for (const work of this.#works) {
        work.abandon(this.downError());
        this.#works.delete(work);
      }
    }
    if (phase === 'stopped' && this.error && this.instance) this.error = this.instance.withStderr(this.error);

    const { id: extension, key } = this;
    this.deps.events.emit({ type: 'sidecar.state', extension, key, phase, ...this.status() });
    this.spec.connector.onPhase?.(this);
    this.changes$.next();
  }

  /** Takes a process that has just been started. One that never shakes hands can be found by this event's pid. */
  adopt(instance: Instance): void {
    this.instance = instance;
    if (this.secrets.known.size > 0) instance.output.conceal(this.secrets.known);
    const facts = definedFields({
      extension: this.id,
      key: this.key,
      pid: instance.peer.pid,
      sandbox: this.spec.sandbox || undefined,
    });
    this.deps.events.emit({ type: 'sidecar.spawned', ...facts });
  }

  /** After a rollback: it was stopped for a successor that never came. */
  leaveWithoutSuccessor(cause: PillionError | undefined): void {
    this.awaitsSuccessor = false;
    this.withdrawal = undefined;
    this.error = cause ?? this.error;
  }

  status() {
    const { state, restarts, error } = this;
    const pid = this.instance?.peer.pid;
    return {
      state,
      ...(isOfSleep(this.phase) && { phase: this.phase }),
      restarts,
      ...(pid !== undefined && { pid }),
      ...(this.spec.sandbox && { sandbox: this.spec.sandbox }),
      ...(error && { error: error.toJSON() }),
    };
  }

  /** The peer, if a call may be sent now. */
  peerFor(required: boolean): Peer | undefined {
    const admits = this.phase === 'ready' || (required && this.phase === 'unhealthy');
    return admits && !this.isJoining && !this.instance?.isFailing ? this.instance?.front : undefined;
  }

  /** Observations are still delivered while it drains: they go out before it is asked to stop. */
  peerForObservations(): Peer | undefined {
    const isDraining = this.phase === 'draining' && this.greeting && !this.instance?.isFailing;
    return isDraining && !this.instance?.isDismissed ? this.instance?.front : this.peerFor(true);
  }

  /** Makes text that came from it safe to show. */
  clean(text: string, length?: number): string {
    return this.instance?.output.clean(text, length) ?? text;
  }

  /** Keeps the values with secret-looking names in this JSON out of its logs, errors and surfaces. */
  conceal(json: unknown): void {
    if (this.secrets.learn(json)) this.instance?.output.conceal(this.secrets.known);
  }

  /** Reports a fault of its own, at a limited rate. */
  warn(error: PillionError): void {
    if (this.instance) this.instance.output.warn(error);
    else if (this.onDemand) this.deps.events.warn(error);
  }

  /** Whether it is down now, and may come up or get a successor. */
  get isReturning(): boolean {
    return (
      this.isJoining ||
      this.isDormant ||
      this.phase === 'stalled' ||
      this.phase === 'restarting' ||
      this.phase === 'outdated' ||
      (this.isServing && !!this.instance?.isFailing)
    );
  }

  /** Waits for a restart or a wake as long as the request should. Rejects if the sidecar is not up by then. */
  whenUp({ what, timeoutMs, required, isCallersDeadline }: RequestOptions, call: Call): Promise<void> {
    const step = { sidecar: this, what, timeoutMs, required, isCallersDeadline };
    const alone = () => ({ steps: [step], sidecars: [] });
    return passGates(call, this.deps.clock, alone, () => {
      if (!this.peerFor(required)) throw this.downError();
    });
  }

  /** Sends one request under its deadline. It is never sent twice. */
  ask<T>(request: RequestOptions, call: Call, send: Send<T>): Promise<T> {
    return this.#limitsCalls ? this.#askWithinLimits(request, call, send) : this.#ask(request, call, send);
  }

  async #askWithinLimits<T>(request: RequestOptions, call: Call, send: Send<T>): Promise<T> {
    const { what, required, timeoutMs } = request;
    const { callMs = timeoutMs } = this.spec.limits;
    // The wait for a turn has a deadline, which a wake must not use up.
    if (this.isDormant) await this.whenUp(request, call);
    const turn = this.turns?.take(request, call);
    try {
      await turn?.begun;
      return await this.#ask(
        callMs < timeoutMs ? { what, required, timeoutMs: callMs } : request,
        call,
        send,
      );
    } finally {
      turn?.end();
    }
  }

  async #ask<T>(request: RequestOptions, call: Call, send: Send<T>): Promise<T> {
    if (!this.peerFor(request.required)) await this.whenUp(request, call);
    const peer = this.peerFor(request.required);
    if (!peer || call.failure) throw call.failure ?? this.downError();

    const began = this.stalls.now();
    const work = this.begin(call, request.timeoutMs, () => timeoutError(this, request));
    try {
      const answer = await send(peer, work);
      this.stalls.noteProgress();
      return answer;
    } finally {
      this.end(work);
      // The failure of its call is none of this work's.
      if (
        work.failure?.code === 'CALL_TIMEOUT' &&
        work.failure !== call.failure &&
        !request.isCallersDeadline
      )
        this.stalls.noteTimeout(request.what, began, work.failure);
    }
  }

  /** Work that is abandoned if the sidecar restarts or drains before `end`. */
  begin(call: Call, timeoutMs: number, timedOut: () => PillionError): Work {
    const work = new Work(call, timeoutMs, this.deps.clock, timedOut);
    this.#works.add(work);
    this.deadlinePause.add(work);
    this.stalls.add(work);
    return work;
  }

  /** Work that ends only with its deadline or the connection: an observation, a migration. */
  beginUnattended(call: Call, request: Pick<RequestOptions, 'what' | 'timeoutMs'>): Work {
    const work = new Work(call, request.timeoutMs, this.deps.clock, () => timeoutError(this, request));
    this.stalls.add(work);
    work.onFinish = new Set([() => this.stalls.remove(work)]);
    return work;
  }

  end(work: Work): void {
    work.finish();
    this.#works.delete(work);
    this.deadlinePause.remove(work);
    this.stalls.remove(work);
  }

  downError(): PillionError {
    return this.withdrawal ?? downError(this);
  }

  #noteFailedWake(): void {
    this.error ??= this.instance?.withStderr(startTimedOut(this)) ?? startTimedOut(this);
    this.gate.noteFailedWake();
    this.deps.events.warn(this.error);
  }

  #noteStop(reason: StopReason): void {
    this.stopReason = reason;
    this.awaitsSuccessor = reason === 'stop-first' || reason === 'recovery-failed';
    this.error = faultOf(this);
    this.withdrawal = withdrawalOf(this);
  }
}
