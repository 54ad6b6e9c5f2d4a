import { Subject } from 'rxjs';
import type { AnyActorRef } from 'xstate';
import { PillionError } from '../../src/base/errors.js';
import type { Host } from '../../src/host/api.js';
import type { HostEvent } from '../../src/ports/events.js';
import { contributionMachine } from '../../src/machines/contribution.js';
import { sidecarMachine } from '../../src/machines/sidecar.js';
import type { Introspection } from '../../src/host/introspection.js';
import { Faults } from '../debugger/faults.js';
import type { RecordOptions } from '../options.js';
import type { ActorState, RecordBody, Setup, TraceHeader } from '../records.js';
import type { Feed } from '../server/feed.js';
import { isLifecycleEvent } from '../state.js';
import { traceVersion } from '../trace.js';
import { RecordBuffer, type LaneName, type Line } from './buffer.js';
import { callSanitizer, observeCalls } from './calls.js';
import { offerOf } from './contributions.js';
import { countHolds } from './holds.js';
import { introspect } from './introspect.js';
import { machineOf, MachineRecorder, type Family } from './machines.js';
import { Sampler } from './sampler.js';
import { Sanitizer } from './sanitizer.js';
import { setupOf } from './setup.js';
import { traitsOf } from './traits.js';

/** What the inspector needs of a host, whatever its hook points. */
export type AnyHost = Pick<Host, 'events$' | 'snapshot' | 'reload' | 'ui'>;

interface Pending {
  readonly lane: LaneName;
  readonly at: number;
  readonly body: RecordBody;
}

const BATCH_MS = 100;
const PROGRESS_MS = 1_000;
const USAGE_MS = 2_000;
const MAX_PENDING = 4096;

/** Follows a host. A call only adds to a list or a counter here; redacting and serializing wait for the batch. */
export class Recorder implements Feed {
  readonly header: TraceHeader;
  readonly sanitizer: Sanitizer;
  readonly changes$ = new Subject<void>();

  readonly #inner: Introspection;
  readonly #buffer: RecordBuffer;
  readonly #sampler: Sampler;
  readonly #machines = new MachineRecorder(
    (body) => this.#add('lifecycle', body),
    (thrown) => this.#fail(thrown),
  );
  readonly #subscriptions = new Set<{ unsubscribe(): void }>();
  readonly #added = new WeakSet<AnyActorRef>();
  readonly #timer: NodeJS.Timeout;
  #pending: Pending[] = [];
  #lastHolds = { text: '[]', at: 0 };
  #lastUsage = { text: '[]', at: -Infinity };
  #lastBatch = performance.now();
  #lastSetup = '';
  #ownActors = 0;
  #hasEnded = false;

  constructor(
    host: AnyHost,
    { payloads = false, maxBytes = 32 * 1024 * 1024, callsPerSecond = 200 }: RecordOptions,
  ) {
    const inner = (this.#inner = introspect(host));
    this.header = {
      format: 'pillion-trace',
      version: traceVersion,
      hostId: inner.hostId,
      startedAt: Date.now(),
      payloads,
    };
    this.sanitizer = new Sanitizer(inner.createRedactor(), inner.createMildRedactor());
    this.#buffer = new RecordBuffer(maxBytes);
    this.#sampler = new Sampler(callsPerSecond);
    this.#timer = setInterval(() => this.#tick(), BATCH_MS).unref();

    this.#begin(host);
    const faults = Faults.of(host);
    for (const fault of faults.list()) this.note({ type: 'fault', ...fault });
    this.#subscriptions.add(faults.changes$.subscribe((fault) => this.note({ type: 'fault', ...fault })));
    // An actor that is no machine has no chart.
    for (const actor of this.#inner.serviceActors()) if (machineOf(actor)) this.addActor(actor);
    const calls = observeCalls({
      sampler: this.#sampler,
      capturesPayloads: payloads,
      seq: () => this.#buffer.seq + this.#pending.length,
      // A call that was under way at the end is heard of all the same.
      add: (call) => {
        if (!this.#hasEnded) this.#add('calls', { type: 'call', call });
      },
    });
    this.#subscriptions.add({ unsubscribe: inner.spans.observe(calls) });
    this.#subscriptions.add(
      host.events$.subscribe({
        next: (event) => this.#hear(event),
        complete: () => this.end('host-stopped'),
      }),
    );
  }

  after(seq: number, count?: number): Line[] {
    return this.#buffer.after(seq, count);
  }

  all(): Line[] {
    this.flush();
    return this.after(0);
  }

  addActor(actor: AnyActorRef, name?: string): void {
    const machine = machineOf(actor);
    if (!machine || (name !== undefined && typeof name !== 'string')) {
      throw new PillionError('INVALID_OPTIONS', {
        message: 'addActor: expected the actor of an XState 5 machine, and perhaps a name.',
        hint: 'Pass what createActor(machine) returned, started or not.',
      });
    }
    if (this.#hasEnded || this.#added.has(actor)) return;
    this.#added.add(actor);
    const { sanitizer, header } = this;
    const actors = this.#follow({
      root: actor,
      name: name ?? (actor.id === actor.sessionId ? machine.id : actor.id),
      prefix: `${++this.#ownActors}/`,
      context: (context) => (header.payloads ? sanitizer.value(context) : undefined),
      event: (event) => {
        const data = header.payloads ? sanitizer.value(event) : undefined;
        return { ...(typeof data === 'object' && data), type: event.type };
      },
    });
    this.#announce(actors);
  }

  /** Records what was done to the host on purpose. */
  note(body: Extract<RecordBody, { type: 'fault' | 'break' }>): void {
    if (!this.#hasEnded) this.#add('lifecycle', body);
  }

  /** Also after the host has stopped, which may be the step that fails. */
  mark(text: string, problems?: readonly string[]): void {
    const { redact } = this.sanitizer;
    this.#add('lifecycle', { type: 'mark', text, problems: problems?.map((problem) => redact(problem)) });
  }

  /** The scope that a surface's record calls so. */
  scopeCalled(alias: string): string {
    const scopes = this.#inner.surfaces().flatMap((event) => ('scope' in event && event.scope) || []);
    return scopes.find((scope) => this.sanitizer.scope(scope) === alias) ?? alias;
  }

  /** The values that the page sent for a form, with each alias replaced by the option or default that it stands for. */
  valuesFor(key: string, values: Record<string, unknown>): Record<string, unknown> {
    const choices = this.#inner
      .surfaces()
      .flatMap((it) =>
        it.type === 'ui.publish' && it.kind === 'form' && it.key === key ? it.payload.fields : [],
      )
      .flatMap((field) => [field.options, field.default].flat())
      .filter((choice) => typeof choice === 'string');
    const back = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.map(back);
      return typeof value === 'string' ? this.sanitizer.restore(value, choices) : value;
    };
    return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, back(value)]));
  }

  /** Moves what is pending into the buffer. */
  flush(): void {
    const tallies = this.#sampler.takeTallies();
    if (tallies.length > 0)
      this.#pending.push({ lane: 'calls', at: Date.now(), body: { type: 'tally', tallies } });
    if (this.#pending.length === 0) return;
    const batch = this.#pending;
    this.#pending = [];
    const sanitizeCall = callSanitizer(this.sanitizer);
    try {
      for (const pending of batch)
        this.#buffer.add(pending.lane, this.#sanitized(pending.body, sanitizeCall), pending.at);
    } catch (thrown) {
      this.#fail(thrown);
    }
    this.changes$.next();
  }

  /** Safe to repeat. The recording can still be read. */
  end(reason: 'host-stopped' | 'detached'): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    clearInterval(this.#timer);
    for (const subscription of this.#subscriptions) subscription.unsubscribe();
    this.#subscriptions.clear();
    this.#sampleHolds();
    this.flush();
    this.#add('lifecycle', { type: 'end', reason });
    this.flush();
  }

  #begin(host: AnyHost): void {
    const inner = this.#inner;
    const at = Date.now();
    // These machines hold no secret, config or payload, and a replay needs all that they do hold.
    const whole = <T>(value: T) => value;
    const follow = (root: AnyActorRef) =>
      this.#follow({ root, name: this.sanitizer.redact(root.id), prefix: '', context: whole, event: whole });
    const actors = Object.fromEntries([...inner.machines.actors].flatMap((root) => follow(root)));
    this.#subscriptions.add(inner.machines.created$.subscribe((root) => this.#announce(follow(root))));
    // So that no machine of the application's takes their names.
    for (const machine of [sidecarMachine, contributionMachine]) this.#machines.chart(machine);

    const sidecars = this.sanitizer.errorsOf(inner.sidecars());
    const failed = host
      .snapshot()
      .extensions.flatMap(({ id, state, error }) => (error && state === 'stopped' ? [{ id, error }] : []));
    const state = {
      actors,
      sidecars: Object.fromEntries(
        sidecars.map((it) => [
          it.key,
          { type: 'sidecar.state' as const, ...it, at, traits: traitsOf(inner, it.key) },
        ]),
      ),
      generations: inner.generations(),
      failed: this.sanitizer.errorsOf(failed),
      setup: inner.generations().length > 0 ? this.#changedSetup() : undefined,
    };
    this.#add('lifecycle', { type: 'keyframe', state });
    for (const { number } of state.generations) this.#addOffer(number);
    const events = inner.surfaces().map((event) => this.sanitizer.event({ ...event, at } as HostEvent));
    this.#add('ui', { type: 'surfaces', events });
    this.#sampleHolds();
    this.flush();
  }

  /** Records a machine and its descendants until it ends. Returns those that there are now, by session id. */
  #follow(family: Family): [string, ActorState][] {
    const { actors, subscription } = this.#machines.follow(family);
    this.#subscriptions.add(subscription);
    // Its last step is reported just after its observers hear of the end.
    const letGo = () =>
      queueMicrotask(() => {
        subscription.unsubscribe();
        this.#subscriptions.delete(subscription);
      });
    family.root.subscribe({ complete: letGo, error: letGo });
    return actors;
  }

  #announce(actors: readonly [string, ActorState][]): void {
    for (const [sessionId, state] of actors) this.#machines.announce(sessionId, state);
  }

  #hear(event: HostEvent): void {
    const lane = laneOf(event);
    if (lane !== 'lifecycle' && lane !== 'ui' && !this.#sampler.admits(event)) return;
    if (event.type === 'reload.state' && event.state === 'staging') {
      // New sidecars bring their own secrets. What is pending may hold those of sidecars that are gone.
      this.flush();
      this.sanitizer.redact = this.#inner.createRedactor();
      this.sanitizer.redactShown = this.#inner.createMildRedactor();
    }
    const setup = event.type === 'reload.finished' && this.#changedSetup();
    if (setup) this.#add('lifecycle', { type: 'setup', setup });
    const traits = event.type === 'sidecar.state' ? traitsOf(this.#inner, event.key) : undefined;
    this.#push({ lane, at: event.at, body: { type: 'host', event, traits } });
    if (event.type === 'generation.active') this.#addOffer(event.generation);
    if (event.type === 'generation.active' || event.type === 'generation.drained') this.#sampleHolds();
  }

  /** Only after a start, since the secrets in a config are known from its extension's manifest. */
  #changedSetup(): Setup | undefined {
    if (!this.header.payloads) return undefined;
    const setup = setupOf(this.#inner, this.sanitizer);
    const text = JSON.stringify(setup);
    if (text === this.#lastSetup) return undefined;
    this.#lastSetup = text;
    return setup;
  }

  #sanitized(body: RecordBody, sanitizeCall: ReturnType<typeof callSanitizer>): RecordBody {
    const { sanitizer } = this;
    if (body.type === 'call') return { ...body, call: sanitizeCall(body.call) };
    if (body.type === 'host') return { ...body, event: sanitizer.event(body.event) };
    if (body.type !== 'tally') return body;
    return {
      ...body,
      tallies: body.tallies.map((it) => ({ ...it, name: sanitizer.value(it.name) as string })),
    };
  }

  /** A fault of the recorder's ends the recording, and never the host. */
  #fail(thrown: unknown): void {
    process.emitWarning(`The inspector has stopped recording: ${String(thrown)}`, 'PillionWarning');
    this.end('detached');
  }

  #tick(): void {
    const now = performance.now();
    this.#sampler.refill(now - this.#lastBatch);
    this.#lastBatch = now;
    if (now - this.#lastUsage.at >= USAGE_MS) this.#sampleUsage(now);
    this.#sampleHolds();
    this.flush();
  }

  #addOffer(generation: number): void {
    const offer = offerOf(this.#inner.contributions(generation), this.sanitizer.redact);
    if (offer.total > 0) this.#add('lifecycle', { type: 'offer', generation, offer });
  }

  #sampleHolds(): void {
    const holds = countHolds(this.#inner.holds(), this.#inner.now(), (scope) => this.sanitizer.scope(scope));
    // A stream's progress differs in every sample, and would crowd the calls out of the buffer.
    const text = JSON.stringify(holds.map((it) => ({ ...it, progress: undefined })));
    const at = performance.now();
    const isDue = at - this.#lastHolds.at >= PROGRESS_MS && holds.some(({ progress }) => progress);
    if (text === this.#lastHolds.text && !isDue) return;
    this.#add('calls', { type: 'holds', holds });
    this.#lastHolds = { text, at };
  }

  #sampleUsage(at: number): void {
    const sidecars = this.#inner.usage();
    const text = JSON.stringify(sidecars);
    if (text !== this.#lastUsage.text) this.#add('usage', { type: 'usage', sidecars });
    this.#lastUsage = { text, at };
  }

  #add(lane: LaneName, body: RecordBody): void {
    this.#push({ lane, at: Date.now(), body });
  }

  #push(pending: Pending): void {
    if (this.#pending.push(pending) >= MAX_PENDING) this.flush();
  }
}

function laneOf(event: HostEvent): LaneName {
  if (event.type === 'intercept.finished') return 'rounds';
  if (isLifecycleEvent(event)) return 'lifecycle';
  if (event.type.startsWith('ui.')) return 'ui';
  return event.type.endsWith('.finished') ? 'calls' : 'logs';
}
