import { ReplaySubject } from 'rxjs';
import type { EventSink } from '../../ports/events.js';
import { within, type FullClock } from '../../base/clock.js';
import type { Link, Session } from '../../ports/dialect.js';
import { PillionError, toPillionError } from '../../base/errors.js';
import type { LaunchSpec } from '../../ports/manifest-format.js';
import { shortenStart } from '../../base/shorten.js';
import type { ProcessExit, SidecarProcess } from './launcher.js';
import { Output } from './output.js';
import { ServedScopes } from '../sidecar/served-scopes.js';
import { namingWithheld } from './withheld-variables.js';

/** An exit and the end of its pipes come in any order, and a grandchild may hold a pipe open for good. */
const LAST_WORDS_MS = 250;
/** The launcher reports an exit only after it has swept the group. */
const EXIT_WAIT_MS = 750;
const TAIL_IN_MESSAGE = 2000;
/** What Node adds to a crash, which buries the line that matters. */
const NODE_NOISE = /\n +at (?:.*[ (])?node:internal\/[^\s)]*\)?|\n+Node\.js v[\d.]+$/g;

export type ProcessLink = Pick<Link, 'pipes' | 'clean' | 'show' | 'log' | 'warn' | 'broken' | 'scopes'>;

/** One process of a sidecar, from its spawn to its last word. */
export class Incarnation {
  readonly session: Session;
  /** Why the connection ended, with the exit code and the end of stderr. Pending calls have failed with it. */
  readonly lost$ = new ReplaySubject<PillionError>(1);
  /** Resolves when no process of the group is left, and `lost$` has spoken. */
  readonly gone: Promise<void>;
  /** True from the first sign of trouble, before its cause is known, so that no new call is sent. */
  failing = false;
  hasGreeted = false;
  hasStarted = false;

  readonly output: Output;
  readonly scopes: ServedScopes;
  readonly #stdoutEnded: Promise<void>;
  #exit: ProcessExit | undefined;
  #exitTimer: unknown;
  #concluded = false;

  constructor(
    private readonly spec: LaunchSpec,
    secrets: unknown,
    private readonly process: SidecarProcess,
    connect: (link: ProcessLink) => Session,
    events: EventSink,
    private readonly clock: FullClock,
  ) {
    const output = (this.output = new Output(spec.id, [spec.env, secrets], events, clock));
    const stderrEnded = output.follow(process.stderr);
    this.scopes = new ServedScopes(clock);
    this.session = connect({
      pipes: process,
      scopes: this.scopes,
      clean: (text) => output.clean(text),
      show: (text) => output.show(text),
      log: (entry) => output.log(entry),
      warn: (error) => output.warn(error),
      broken: (error) => (error ? this.#conclude(error) : this.#awaitExit()),
    });
    // After the session's own listeners, so that it has read the last line by then.
    this.#stdoutEnded = new Promise((resolve) => process.stdout.on('end', resolve).on('close', resolve));
    this.gone = process.exited.then((exit) => this.#hearOut(exit, stderrEnded));
  }

  get pid(): number | undefined {
    return this.#exit ? undefined : this.process.pid;
  }

  /** Gives the process up, as if its connection had ended with this error. */
  fail(error: PillionError): void {
    this.#conclude(error);
  }

  closeStdin(): void {
    this.process.stdin.end();
  }

  kill(signal: 'SIGTERM' | 'SIGKILL'): void {
    try {
      if (!this.#exit) this.process.kill(signal);
    } catch (thrown) {
      // A host's own launcher may throw, and this runs in a machine's action, which must not.
      const doing = `"${this.spec.id}" could not be sent ${signal}`;
      this.output.warn(
        toPillionError(thrown, 'SPAWN_FAILED', {
          extension: this.spec.id,
          doing,
          hint: "Check the launcher's kill().",
        }),
      );
    }
  }

  /** The same error, ending with what the process last wrote to stderr. That of a start names the variables that it lacked. */
  withStderr(given: PillionError): PillionError {
    const stderr = this.output.tail;
    const error = this.hasStarted ? given : namingWithheld(given, this.spec.env, stderr);
    if (stderr === '' || error.details?.stderr !== undefined) return error;
    const gist = stderr.replace(NODE_NOISE, '');
    const shown = shortenStart(gist, TAIL_IN_MESSAGE);
    return new PillionError(error.code, {
      ...error.toJSON(),
      message: `${error.message}\nIts stderr ends with:\n${shown}`,
      details: { ...error.details, stderr },
    });
  }

  #awaitExit(): void {
    if (this.failing) return;
    this.failing = true;
    this.#exitTimer = this.clock.setTimeout(() => this.#conclude(this.#exitError()), EXIT_WAIT_MS);
  }

  async #hearOut(exit: ProcessExit, stderrEnded: Promise<void>): Promise<void> {
    this.#exit = exit;
    this.failing = true;
    await within(LAST_WORDS_MS, Promise.all([this.#stdoutEnded, stderrEnded]), this.clock);
    this.#conclude(this.#exitError());
    for (const pipe of [this.process.stdin, this.process.stdout, this.process.stderr]) pipe.destroy();
  }

  #conclude(error: PillionError): void {
    if (this.#concluded) return;
    this.#concluded = this.failing = true;
    if (this.#exitTimer !== undefined) this.clock.clearTimeout(this.#exitTimer);
    this.session.close(error);
    this.lost$.next(error);
  }

  #exitHint(): string {
    const { code } = this.#exit ?? {};
    if (code && this.output.tail !== '') return 'Fix the error that its stderr shows, then reload.';
    return code === 0 && !this.hasGreeted
      ? "Check that the manifest's command runs the file that calls serve(), or that answers on stdout."
      : 'A sidecar must stay alive, with stdin and stdout open, until it is asked to stop.';
  }

  #exitError(): PillionError {
    const { id: extension, command, cwd } = this.spec;
    const { code, signal, error } = this.#exit ?? {};
    if (error) {
      const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
      return new PillionError('SPAWN_FAILED', {
        extension,
        message: `"${extension}" could not run "${command}" in ${cwd}: ${this.output.clean(error.message)}`,
        hint: isMissing
          ? "Install that program, or correct the manifest's command. A script also needs the program in its #! line."
          : 'Check that the command is a file that this user may execute.',
        cause: error,
      });
    }
    const how = !this.#exit
      ? 'closed its stdin or stdout'
      : signal
        ? `was ended by ${signal}`
        : `exited with code ${code}`;
    return this.withStderr(
      new PillionError('EXTENSION_EXITED', {
        extension,
        message: `"${extension}" ${how}${this.hasGreeted ? '' : ' before its handshake'}.`,
        hint: this.#exitHint(),
        details: { exitCode: code ?? null, signal: signal ?? null },
      }),
    );
  }
}
