import { setImmediate as nextTurn } from 'node:timers/promises';
import { firstValueFrom, from, map, merge, NEVER, Observable, ReplaySubject } from 'rxjs';
import type { Instance } from '../../src/actors/sidecar/instance.js';
import type { Sidecar } from '../../src/actors/sidecar/sidecar.js';
import type { Tap } from '../../src/actors/tap.js';
import { PillionError } from '../../src/base/errors.js';
import type { Introspection } from '../../src/host/introspection.js';
import type { InvokeRequest, Peer, StreamHandle, StreamSink } from '../../src/ports/peer.js';
import type { Work } from '../../src/ports/work.js';
import type { CallBreak } from './types.js';

/** Something that is about to be asked of a peer, or of one of the host's own tools. */
export interface Request {
  /** Absent for the host's own. */
  readonly sidecar?: Sidecar;
  /** Absent for a request to stop. */
  readonly work?: Work;
  /** Present where a breakpoint can be. */
  readonly call?: Pick<CallBreak, 'type' | 'name' | 'recheck'> & { readonly json: () => string | undefined };
}

/** The request waits until what this returns speaks. If the request ends first, that is unsubscribed from. */
export type Barrier = (request: Request) => Observable<unknown> | undefined;

/** Breakpoints come first, so that a fault which is injected at a break strikes the request that is held. */
const stages = ['breakpoints', 'slow', 'hang'] as const;
type Stage = (typeof stages)[number];

const ofHosts = new WeakMap<Introspection, Fronts>();

/**
 * Stands before every peer of one host while there is a barrier, and so serves every dialect alike. It can delay a
 * request, and never answers one: a guard that is not reached has not passed the call.
 */
export class Fronts {
  readonly #barriers = new Map<Barrier, Stage>();
  readonly #tap: Tap = {
    opened: (sidecar) => this.#cover(sidecar),
    beforeHostTool: (request, work) => this.#pass({ work, call: toolCall(request) }, NEVER),
    hostStops: () => {},
  };

  private constructor(private readonly host: Introspection) {}

  static of(host: Introspection): Fronts {
    if (!ofHosts.has(host)) ofHosts.set(host, new Fronts(host));
    return ofHosts.get(host)!;
  }

  /** Returns the function that removes it. */
  add(stage: Stage, barrier: Barrier): () => void {
    const { machines, controls } = this.host;
    this.#barriers.set(barrier, stage);
    machines.taps.add(this.#tap);
    for (const sidecar of controls.sidecars()) this.#cover(sidecar);
    return () => {
      this.#barriers.delete(barrier);
      if (this.#barriers.size > 0) return;
      machines.taps.delete(this.#tap);
      for (const { instance } of controls.sidecars()) if (instance) instance.front = instance.peer;
    };
  }

  #cover(sidecar: Sidecar): void {
    const { instance } = sidecar;
    if (!instance || instance.front !== instance.peer) return;
    const over$ = endOf(sidecar, instance);
    instance.front = frontOf(instance.peer, (work, call) => this.#pass({ sidecar, work, call }, over$));
  }

  /** Nothing, if the request need not wait. */
  #pass(request: Request, over$: Observable<PillionError>, passed = new Set<Barrier>()): Wait {
    for (const stage of stages) {
      for (const [barrier, its] of this.#barriers) {
        const open$ = its === stage && !passed.has(barrier) ? barrier(request) : undefined;
        if (!open$) continue;
        const failure$ = merge(over$, finishOf(request.work), open$.pipe(map(() => undefined)));
        return firstValueFrom(failure$).then((failure) => {
          if (failure ?? request.work?.failure) throw failure ?? request.work?.failure;
          return this.#pass(request, over$, passed.add(barrier));
        });
      }
    }
    return undefined;
  }
}

type Wait = Promise<void> | undefined;

const toolCall = ({ kind, id, inputJson }: InvokeRequest): Request['call'] =>
  kind === 'tools' ? { type: 'tool', name: id, json: () => inputJson } : undefined;

function endOf(sidecar: Sidecar, { lost$, gone }: Instance): Observable<PillionError> {
  const over$ = new ReplaySubject<PillionError>(1);
  merge(lost$, from(gone).pipe(map(() => sidecar.downError()))).subscribe(over$);
  return over$;
}

function finishOf(work: Work | undefined): Observable<PillionError> {
  if (!work) return NEVER;
  return new Observable((subscriber) => {
    const tell = () => subscriber.next(work.failure ?? unwanted());
    if (work.isFinished) return tell();
    (work.onFinish ??= new Set()).add(tell);
    return () => work.onFinish?.delete(tell);
  });
}

function unwanted(): PillionError {
  return new PillionError('ABORTED', {
    message: 'The request was given up before it was sent.',
    hint: 'Nothing is needed.',
  });
}

/** A peer has its facets only from its greeting on, so each is looked up when it is used. */
function frontOf(peer: Peer, pass: (work?: Work, call?: Request['call']) => Wait): Peer {
  const after = <T>(wait: Wait, send: () => Promise<T>) => (wait ? wait.then(send) : send());
  return {
    greet: () => peer.greet(),
    offer$: peer.offer$,
    lost$: peer.lost$,
    gone: peer.gone,
    resourcesChanged: (paths) => peer.resourcesChanged?.(paths),
    stop(step, request) {
      const wait = step === 'ask' || step === 'close' ? pass() : undefined;
      const stop = () => peer.stop(step, request);
      // What has waited with it is written within the turn, and must be before stdin is closed.
      return wait
        ? wait.then(
            () => (step === 'close' ? nextTurn().then(stop) : stop()),
            () => {},
          )
        : stop();
    },
    get pid() {
      return peer.pid;
    },
    get isFailing() {
      return peer.isFailing;
    },
    get hooks(): Peer['hooks'] {
      const { hooks } = peer;
      return (
        hooks && {
          intercept(name, payload, work, request) {
            const call = { type: 'hook', name, recheck: request.recheck, json: () => payload.json } as const;
            return after(pass(work, call), () => hooks.intercept(name, payload, work, request));
          },
          observe:
            hooks.observe &&
            ((name, json, work) =>
              after(pass(work, { type: 'observation', name, json: () => json }), () =>
                hooks.observe!(name, json, work),
              )),
        }
      );
    },
    get contributions(): Peer['contributions'] {
      const { contributions } = peer;
      return (
        contributions && {
          invoke: (request, work) =>
            after(pass(work, toolCall(request)), () => contributions.invoke(request, work)),
          invokeStream:
            contributions.invokeStream &&
            ((request, sink, work) =>
              openAfter(pass(work), sink, () => contributions.invokeStream!(request, sink, work))),
        }
      );
    },
    get models(): Peer['models'] {
      const { models } = peer;
      return (
        models && {
          catalog: models.catalog,
          openStream: (request, sink, work) =>
            openAfter(pass(work), sink, () => models.openStream(request, sink, work)),
        }
      );
    },
    get events(): Peer['events'] {
      const { events } = peer;
      return (
        events && {
          deliverEvent: (header, json, work) =>
            after(pass(work), () => events.deliverEvent(header, json, work)),
        }
      );
    },
    get ui(): Peer['ui'] {
      const { ui } = peer;
      return (
        ui && {
          invokeAction: (id, args, work) => after(pass(work), () => ui.invokeAction(id, args, work)),
          submitForm: (id, values, work) => after(pass(work), () => ui.submitForm(id, values, work)),
        }
      );
    },
    get health(): Peer['health'] {
      const { health } = peer;
      return health && { probe: (work) => after(pass(work), () => health.probe(work)) };
    },
  };
}

function openAfter(wait: Wait, sink: Pick<StreamSink, 'fail'>, open: () => StreamHandle): StreamHandle {
  if (!wait) return open();
  let handle: StreamHandle | undefined;
  let isClosed = false;
  wait
    .then(() => (handle = isClosed ? undefined : open()))
    .catch((error: PillionError) => isClosed || sink.fail(error));
  return {
    setBacklog: (bytes) => handle?.setBacklog(bytes),
    close() {
      isClosed = true;
      handle?.close();
    },
  };
}
