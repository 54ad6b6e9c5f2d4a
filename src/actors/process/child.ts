import { ReplaySubject } from 'rxjs';
import { within, type FullClock } from '../../base/clock.js';
import { PillionError, toPillionError } from '../../base/errors.js';
import type { Child, ProcessExit } from '../../ports/connector.js';
import type { LaunchSpec } from '../../ports/format.js';
import type { Instance } from '../sidecar/instance.js';
import type { SidecarProcess } from './launcher.js';
import { scriptError, spawnError } from './spawn-error.js';

/** An exit and the end of its pipes come in any order, and a grandchild may hold a pipe open for good. */
const LAST_WORDS_MS = 250;
/** The launcher reports an exit only after it has swept the group. */
const EXIT_WAIT_MS = 750;

/** One process, from its spawn to its last word. */
export class ChildProcess implements Child {
  readonly stdin;
  readonly stdout;
  readonly stderr;
  readonly exited;
  readonly lost$ = new ReplaySubject<PillionError>(1);
  readonly gone: Promise<void>;
  isFailing = false;

  #exit: ProcessExit | undefined;
  #exitTimer: unknown;
  #concluded = false;
  #isKilled = false;

  constructor(
    private readonly spec: LaunchSpec,
    private readonly process: SidecarProcess,
    private readonly owner: Pick<Instance, 'output' | 'hasGreeted' | 'withStderr'>,
    private readonly clock: FullClock,
  ) {
    ({ stdin: this.stdin, stdout: this.stdout, stderr: this.stderr, exited: this.exited } = process);
    // A process may exit without reading its input.
    this.stdin.on('error', () => {});
    const stdoutEnded = new Promise((resolve) => this.stdout.on('end', resolve).on('close', resolve));
    const outputEnded = Promise.all([stdoutEnded, owner.output.follow(this.stderr, this.exited)]);
    this.gone = this.exited.then((exit) => this.#hearOut(exit, outputEnded));
  }

  get pid(): number | undefined {
    return this.#exit ? undefined : this.process.pid;
  }

  fail(error?: PillionError): void {
    if (error) return this.#conclude(error);
    if (this.isFailing) return;
    this.isFailing = true;
    this.#exitTimer = this.clock.setTimeout(() => this.#conclude(this.#exitError()), EXIT_WAIT_MS);
  }

  stop(step: 'close' | 'terminate' | 'kill'): void {
    if (step === 'close') return void this.stdin.end();
    if (this.#exit || this.#isKilled) return;
    this.#isKilled = step === 'kill';
    const signal = step === 'kill' ? 'SIGKILL' : 'SIGTERM';
    try {
      this.process.kill(signal);
    } catch (thrown) {
      const { id: extension } = this.spec;
      const doing = `"${extension}" could not be sent ${signal}`;
      const hint = "Check the launcher's kill().";
      this.owner.output.warn(toPillionError(thrown, 'SPAWN_FAILED', { extension, doing, hint }));
    }
  }

  async #hearOut(exit: ProcessExit, outputEnded: Promise<unknown>): Promise<void> {
    this.#exit = exit;
    this.isFailing = true;
    await within(LAST_WORDS_MS, outputEnded, this.clock);
    this.#conclude(this.#exitError());
    for (const pipe of [this.stdin, this.stdout, this.stderr]) pipe.destroy();
  }

  #conclude(error: PillionError): void {
    if (this.#concluded) return;
    this.#concluded = this.isFailing = true;
    if (this.#exitTimer !== undefined) this.clock.clearTimeout(this.#exitTimer);
    this.lost$.next(error);
  }

  #exitHint(): string {
    const { code } = this.#exit ?? {};
    if (code && this.owner.output.tail !== '') return 'Fix the error that its stderr shows, then reload.';
    return code === 0 && !this.owner.hasGreeted
      ? "Check that the manifest's command runs the file that calls serve(), or that answers on stdout."
      : 'A sidecar must stay alive, with stdin and stdout open, until it is asked to stop.';
  }

  #exitError(): PillionError {
    const { id: extension } = this.spec;
    const { code, signal, error } = this.#exit ?? {};
    if (error) return spawnError(this.spec, error, (text) => this.owner.output.clean(text));
    const badScript = code && !this.owner.hasGreeted && scriptError(this.spec);
    if (badScript) return this.owner.withStderr(badScript);
    const how = !this.#exit
      ? 'closed its stdin or stdout'
      : signal
        ? `was ended by ${signal}`
        : `exited with code ${code}`;
    return this.owner.withStderr(
      new PillionError('EXTENSION_EXITED', {
        extension,
        message: `"${extension}" ${how}${this.owner.hasGreeted ? '' : ' before its handshake'}.`,
        hint: this.#exitHint(),
        details: { exitCode: code ?? null, signal: signal ?? null },
      }),
    );
  }
}
