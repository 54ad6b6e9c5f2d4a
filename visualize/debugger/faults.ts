import { merge, Subject, Subscription } from 'rxjs';
import * as z from 'zod/mini';
import type { Sidecar } from '../../src/actors/sidecar/sidecar.js';
import { hostStopped } from '../../src/actors/sidecar/sidecar-errors.js';
import type { Tap } from '../../src/actors/tap.js';
import { PillionError } from '../../src/base/errors.js';
import { suggest } from '../../src/base/suggest.js';
import { after } from '../../src/base/timer.js';
import type { Host } from '../../src/host/api.js';
import type { Introspection } from '../../src/host/introspection.js';
import { introspect } from '../recorder/introspect.js';
import { Fronts } from './fronts.js';
import type { Fault, FaultChange } from './types.js';

export interface InjectedFault {
  /**
   * What a hang or a delay holds is sent at once. An extension that is still down after a kill is started by a forced
   * reload. It does nothing if the fault has ended.
   */
  undo(this: void): Promise<void>;
}

type Reloadable = Pick<Host, 'reload'>;

interface InForce extends Omit<FaultChange, 'change'> {
  readonly effects: Subscription;
}

const MOST_FAULTS = 256;
const LONGEST_DELAY_MS = 600_000;

const extension = z.string();
const faultSchema = z.discriminatedUnion('kind', [
  z.strictObject({ kind: z.enum(['kill', 'hang']), extension, key: z.optional(z.string()) }),
  z.strictObject({
    kind: z.literal('slow'),
    extension,
    ms: z.number().check(z.minimum(1), z.maximum(LONGEST_DELAY_MS)),
  }),
  z.strictObject({ kind: z.literal('fail-start'), extension }),
]);

/**
 * Kills, hangs or slows an extension of any format, or fails its next start. A recording shows the fault as injected.
 * `host.stop()` ends every fault.
 *
 * @example
 * const hang = injectFault(host, { kind: 'hang', extension: 'guard' });
 * await assert.rejects(host.invoke('tools', 'bash', { command: 'ls' }));
 * await hang.undo();
 */
export function injectFault(host: Reloadable, fault: Fault): InjectedFault {
  const faults = Faults.of(host);
  const id = faults.inject(fault);
  return { undo: () => faults.undo(id) };
}

const ofHosts = new WeakMap<Introspection, Faults>();

/** The faults of one host, whoever has injected them. */
export class Faults {
  readonly changes$ = new Subject<FaultChange>();

  readonly #inForce = new Map<number, InForce>();
  readonly #tap: Tap = {
    beforeLaunch: (sidecar) => this.#beforeLaunch(sidecar),
    hostStops: () => this.#inForce.forEach(({ id }) => this.#end(id, 'ended')),
  };
  #lastId = 0;

  private constructor(
    private readonly host: Reloadable,
    private readonly inner: Introspection,
  ) {}

  static of(host: Reloadable): Faults {
    const inner = introspect(host);
    if (!ofHosts.has(inner)) ofHosts.set(inner, new Faults(host, inner));
    return ofHosts.get(inner)!;
  }

  list(): FaultChange[] {
    return [...this.#inForce.values()].map(({ id, fault, key }) => ({ id, change: 'injected', fault, key }));
  }

  /** Returns its id. */
  inject(given: unknown): number {
    const fault = this.#check(given);
    const sidecar = fault.kind === 'kill' || fault.kind === 'hang' ? this.#victimOf(fault) : undefined;
    const key = sidecar?.key;
    // Failed starts add up. Of the others, a second takes the place of the first.
    const earlier = this.list().find(
      (it) => it.fault.kind === fault.kind && it.fault.extension === fault.extension && it.key === key,
    );
    if (earlier && fault.kind === 'hang') return earlier.id;
    if (earlier && fault.kind !== 'fail-start')
      this.#end(earlier.id, fault.kind === 'slow' ? 'undone' : 'ended');
    if (this.#inForce.size >= MOST_FAULTS) throw tooMany();

    const it: InForce = { id: ++this.#lastId, fault, key, effects: new Subscription() };
    this.#inForce.set(it.id, it);
    this.inner.machines.taps.add(this.#tap);
    this.changes$.next({ id: it.id, change: 'injected', fault, key });
    if (fault.kind === 'slow') this.#slow(it, fault.ms);
    if (sidecar && fault.kind === 'hang') this.#hang(it, sidecar);
    if (sidecar && fault.kind === 'kill') this.#kill(it, sidecar);
    return it.id;
  }

  async undo(id: number): Promise<void> {
    const { fault } = this.#inForce.get(id) ?? {};
    this.#end(id, 'undone');
    if (fault?.kind === 'kill') await this.host.reload({ force: [fault.extension] });
  }

  #slow({ fault, effects }: InForce, ms: number): void {
    const lifted$ = new Subject<void>();
    const { clock } = this.inner.controls;
    effects.add(
      Fronts.of(this.inner).add('slow', ({ sidecar }) =>
        sidecar?.id === fault.extension ? merge(after(ms, clock), lifted$) : undefined,
      ),
    );
    effects.add(() => lifted$.next());
  }

  #hang({ id, effects }: InForce, hung: Sidecar): void {
    const lifted$ = new Subject<void>();
    effects.add(Fronts.of(this.inner).add('hang', ({ sidecar }) => (sidecar === hung ? lifted$ : undefined)));
    effects.add(() => lifted$.next());
    void hung.instance!.gone.then(() => this.#end(id, 'ended'));
  }

  #kill({ id, effects }: InForce, sidecar: Sidecar): void {
    const instance = sidecar.instance!;
    effects.add(
      sidecar.changes$.subscribe(() => {
        const isBack =
          sidecar.phase === 'asleep' || (sidecar.phase === 'ready' && sidecar.instance !== instance);
        const isUnwanted = sidecar.role$.value === 'replaced' || sidecar.role$.value === 'discarded';
        if (isBack || isUnwanted) this.#end(id, 'ended');
      }),
    );
    // A peer that has a process only for each call would not notice a signal, so it is told too.
    instance.fail(injected('EXTENSION_EXITED', sidecar, 'was killed'));
    void instance.stop('kill');
  }

  #beforeLaunch(sidecar: Sidecar): void {
    const its = this.list().filter(({ fault }) => fault.extension === sidecar.id);
    const failing = its.find(({ fault }) => fault.kind === 'fail-start');
    if (failing) {
      this.#end(failing.id, 'ended', sidecar.key);
      throw injected('SPAWN_FAILED', sidecar, 'was kept from starting');
    }
    for (const { id, fault, key } of its)
      if (fault.kind === 'kill' && key !== sidecar.key) this.#end(id, 'ended');
  }

  #end(id: number, change: 'undone' | 'ended', struck?: string): void {
    const it = this.#inForce.get(id);
    if (!it) return;
    this.#inForce.delete(id);
    if (this.#inForce.size === 0) this.inner.machines.taps.delete(this.#tap);
    this.changes$.next({ id, change, fault: it.fault, key: struck ?? it.key });
    it.effects.unsubscribe();
  }

  #check(given: unknown): Fault {
    const { data: fault, error } = faultSchema.safeParse(given);
    if (!fault) {
      const [issue] = error.issues;
      const field = issue?.code === 'unrecognized_keys' ? issue.keys[0] : issue?.path.join('.');
      throw new PillionError('INVALID_OPTIONS', {
        message: field ? `The fault is not valid: see its "${field}".` : 'The fault is not an object.',
        hint: `Give an extension and a kind: kill, hang, fail-start, or slow with ms from 1 to ${LONGEST_DELAY_MS}.`,
      });
    }
    const { controls } = this.inner;
    if (controls.isStopping()) throw hostStopped();
    const ids = [...controls.extensions(), ...controls.sidecars()].map(({ id }) => id);
    // Before its start, a host does not know its extensions' ids.
    if (ids.length === 0 || ids.includes(fault.extension)) return fault;
    throw new PillionError('INVALID_OPTIONS', {
      message: `There is no extension "${fault.extension}". ${suggest(fault.extension, new Set(ids))}`,
      hint: 'Use an id from host.snapshot().extensions.',
    });
  }

  #victimOf({ kind, extension: id, key }: Extract<Fault, { kind: 'kill' | 'hang' }>): Sidecar {
    const { controls } = this.inner;
    const its = controls.sidecars().filter((it) => it.id === id);
    const active = controls.extensions().find((it) => it.id === id)?.sidecar;
    const sidecar = key === undefined ? (active ?? its.at(-1)) : its.find((it) => it.key === key);
    const isRunning = sidecar?.state !== 'loaded' && sidecar?.state !== 'stopped';
    if (isRunning && sidecar?.instance && !sidecar.instance.isFailing) return sidecar;
    throw new PillionError('EXTENSION_DOWN', {
      extension: id,
      message: `"${key ?? id}" is not running, so there is nothing to ${kind}.`,
      hint: 'Wait until it is ready. One that is asleep wakes at a call.',
    });
  }
}

function injected(code: 'EXTENSION_EXITED' | 'SPAWN_FAILED', { id }: Sidecar, what: string): PillionError {
  return new PillionError(code, {
    extension: id,
    message: `"${id}" ${what} by an injected fault.`,
    hint: 'The inspector or a test asked for it. The extension is not to blame.',
    details: { injected: true },
  });
}

function tooMany(): PillionError {
  return new PillionError('LIMIT_EXCEEDED', {
    message: `${MOST_FAULTS} faults are in force already.`,
    hint: 'Undo some of them.',
  });
}
