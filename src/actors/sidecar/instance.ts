import { ReplaySubject, shareReplay, type Observable } from 'rxjs';
import { PillionError, reworded, toPillionError } from '../../base/errors.js';
import { shortenStart } from '../../base/shorten.js';
import type { Link, ServiceRequest } from '../../ports/connector.js';
import type { LaunchSpec } from '../../ports/format.js';
import type { Offer, Peer, StopStep } from '../../ports/peer.js';
import { ServedScopes } from '../../ports/served-scopes.js';
import { DATA_DIR_VARIABLE } from '../../protocol/v2/features.js';
import { ChildProcess } from '../process/child.js';
import { givenSecrets } from '../process/learned-secrets.js';
import { Meter } from '../process/meter.js';
import { memoryLimitOf } from './memory-limit.js';
import { Output } from '../process/output.js';
import { namingWithheld } from './sidecar-errors.js';
import type { LaunchDeps } from './launch.js';
import type { Sidecar } from './sidecar.js';
import type { SidecarProcess } from '../process/launcher.js';
import type { Sandbox } from '../process/sandbox/sandbox.js';
import { spawnError } from '../process/spawn-error.js';

const TAIL_IN_MESSAGE = 2000;
/** What Node adds to a crash, which buries the line that matters. */
const NODE_NOISE = /\n +at (?:.*[ (])?node:internal\/[^\s)]*\)?|\n+Node\.js v[\d.]+$/g;

/** One run of a sidecar, from its opening to its last word: the peer, and every process that it spawns. */
export class Instance {
  readonly peer: Peer;
  /** The peer as requests reach it. A tap may stand in between. */
  front: Peer;
  /** The peer's latest offer, and those that follow. */
  readonly offer$: Observable<Offer>;
  /** Why it is of no more use. */
  readonly lost$ = new ReplaySubject<PillionError>(1);
  /** Resolves when the peer has stopped, and none of its processes is left. */
  readonly gone: Promise<void>;
  readonly output: Output;
  readonly scopes: ServedScopes;
  readonly meter: Meter;
  hasGreeted = false;
  hasStarted = false;
  /** It has been asked to stop, and is sent nothing more. */
  isDismissed = false;

  readonly #children = new Set<ChildProcess>();
  /** That of the process that was spawned last. */
  #env: LaunchSpec['env'] | undefined;
  #isLost = false;
  #isOver = false;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly dataDir: string | undefined,
    private readonly deps: LaunchDeps,
    readonly sandbox?: Sandbox,
  ) {
    const { extension, connector, config, env } = sidecar.spec;
    const { clock, hostId, workspaceRoot, hooks, inheritEnv } = deps;
    const output = (this.output = new Output(
      sidecar.id,
      givenSecrets(sidecar.spec),
      deps.events,
      clock,
      sidecar.budget,
    ));
    this.scopes = new ServedScopes(clock);
    this.meter = new Meter(memoryLimitOf(sidecar, this), !!sidecar.spec.sandbox);
    const link: Link = {
      extension,
      sidecar,
      config,
      dataDir,
      sandbox,
      clock,
      hostId,
      hooks,
      workspaceRoot,
      hostEnv: process.env,
      inheritEnv,
      node: deps.node,
      env,
      shutdownMs: deps.timeouts.shutdownMs,
      // The first that it will serve.
      generation: deps.roster.generation + Number(sidecar.role$.value === 'staged'),
      scopes: this.scopes,
      spawn: (spec) => this.#spawn(spec),
      clean: (text) => output.clean(text),
      show: (text) => output.show(text),
      conceal: (secrets) => sidecar.conceal(secrets),
      log: (entry) => output.log(entry),
      warn: (error) => output.warn(error),
      noteProgress: () => sidecar.stalls.noteProgress(),
      callService: (request) =>
        sidecar.onDemand ? this.#callAwake(request) : deps.router.call(sidecar, request),
    };
    try {
      this.front = this.peer = connector.open(extension, link);
    } catch (thrown) {
      void this.#killChildren();
      throw thrown;
    }
    this.peer.lost$.subscribe((error) => this.fail(error));
    this.gone = this.peer.gone.then(() => this.#killChildren());
    this.offer$ = this.peer.offer$.pipe(shareReplay(1));
  }

  /** True from the first sign of trouble, so that no new call is sent. */
  get isFailing(): boolean {
    return this.#isLost || !!this.peer.isFailing;
  }

  /** Gives the peer up, and its processes with it. The first error stands. */
  fail(error: PillionError): void {
    if (this.#isLost) return;
    this.#isLost = true;
    for (const child of this.#children) child.fail(error);
    this.lost$.next(error);
  }

  /** Never rejects: it runs in a machine's actions, and after a refusal the next step is the same. */
  async stop(step: StopStep): Promise<void> {
    const { shutdownMs: timeoutMs, stopReason: reason, id: extension } = this.sidecar;
    try {
      await this.front.stop(step, { timeoutMs, reason });
    } catch (thrown) {
      const facts = {
        extension,
        doing: `"${extension}" could not be stopped`,
        hint: 'It is killed instead.',
      };
      if (step !== 'ask') this.output.warn(toPillionError(thrown, 'EXTENSION_ERROR', facts));
    }
    if (step === 'kill') await this.#killChildren();
  }

  /** The same error, ending with what was last written to stderr. That of a start names the variables that it lacked. */
  withStderr(given: PillionError): PillionError {
    const stderr = this.output.tail;
    const error = this.hasStarted || !this.#env ? given : namingWithheld(given, this.#env, stderr);
    if (stderr === '' || error.details?.stderr !== undefined) return error;
    const shown = shortenStart(stderr.replace(NODE_NOISE, ''), TAIL_IN_MESSAGE);
    return reworded(error, {
      message: `${error.message}\nIts stderr ends with:\n${shown}`,
      details: { ...error.details, stderr },
    });
  }

  #callAwake(request: ServiceRequest): Promise<unknown> {
    const { sidecar } = this;
    sidecar.requestsToHost++;
    return this.deps.router.call(sidecar, request).finally(() => {
      sidecar.requestsToHost--;
      sidecar.served$.next();
    });
  }

  #spawn(command: LaunchSpec): ChildProcess {
    if (this.#isOver) throw this.sidecar.downError();
    // A host that is itself an extension must not pass its own folder on.
    const { [DATA_DIR_VARIABLE]: _, ...variables } = command.env;
    this.#env = { ...variables, ...(this.dataDir && { [DATA_DIR_VARIABLE]: this.dataDir }) };
    this.output.concealEnvironment(this.#env);
    const spec = { ...command, env: this.#env };
    const child = new ChildProcess(spec, this.#launch(spec), this, this.deps.clock);
    this.#children.add(child);
    this.meter.add(child.pid, child.exited);
    void child.gone.then(() => this.#children.delete(child));
    return child;
  }

  #launch(spec: LaunchSpec): SidecarProcess {
    try {
      const process = this.sandbox ? this.sandbox.launch(spec) : this.deps.launcher(spec);
      process.onWarning?.((error) => this.deps.events.warn(error));
      return process;
    } catch (thrown) {
      throw thrown instanceof PillionError ? thrown : spawnError(spec, thrown, (it) => this.output.clean(it));
    }
  }

  async #killChildren(): Promise<void> {
    this.#isOver = true;
    for (const child of this.#children) child.stop('kill');
    await Promise.all([...this.#children].map(({ gone }) => gone));
    this.meter.close();
  }
}
