import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { ProcessExit, SidecarProcess } from '../actors/process/launcher.js';
import { toJson } from '../base/json.js';
import { FakePeer, type FakeFrame } from './fake-peer.js';
import type { AnyScript } from './fake-script.js';
import { noteFrame } from './settle.js';

/** Above the pids of Linux and macOS, and odd, which those of Windows never are: a stray `process.kill` finds nothing. */
let lastPid = 2 ** 30 + 1;
const FRAMES_KEPT = 10_000;
const CHUNKS_PER_TURN = 256;

/** One run of a fake extension: in-memory pipes with the real wire on them, and handles to make it misbehave. */
export class FakeProcess {
  readonly pid = (lastPid += 2);
  readonly extension: string;
  /** Which version of the extension it runs: 1, and one more for each edit. */
  readonly revision: number;
  /** The last frames that the host has sent it, oldest first. */
  readonly received: FakeFrame[] = [];
  /** The signals that the host has sent it. */
  readonly signals: string[] = [];
  /** @internal What the launcher hands to the host. */
  readonly handle: SidecarProcess;

  readonly #stdout = new PassThrough();
  readonly #stderr = new PassThrough();
  readonly #peer: FakePeer;
  readonly #script: AnyScript;
  #exit: ((exit: ProcessExit) => void) | undefined;
  /** What it will do when it is thawed. Undefined while it runs. */
  #postponed: (() => void)[] | undefined;
  #chunks = 0;

  /** @internal */
  constructor(script: AnyScript, revision: number) {
    this.extension = script.name;
    this.revision = revision;
    this.#script = script;
    const send = (frame: FakeFrame) => this.write(`${toJson({ jsonrpc: '2.0', ...frame }, '')}\n`);
    this.#peer = new FakePeer(script, this, send, () => this.#leave({ code: 0 }));

    const stdin = new PassThrough();
    createInterface({ input: stdin })
      .on('line', (line) => this.#read(JSON.parse(line) as FakeFrame))
      // A write after the end is the host's to hear of, as on a real pipe.
      .on('error', () => {})
      .on('close', () => this.#leave({ code: 0 }));
    this.handle = {
      pid: this.pid,
      // It runs no code of an extension's.
      isConfined: true,
      stdin,
      stdout: this.#stdout,
      stderr: this.#stderr,
      exited: new Promise((resolve) => (this.#exit = resolve)),
      kill: (signal) => {
        this.signals.push(signal);
        if (signal === 'SIGTERM') this.#leave({ signal });
        else if (!script.unkillable) this.#end({ signal });
      },
    };
    if (script.starts === 'frozen') this.freeze();
    if (script.starts === 'crashes') this.crash('It is scripted to crash as it starts.');
  }

  /** @internal */
  get stateVersion(): number {
    return this.#script.state?.version ?? 0;
  }

  get running(): boolean {
    return this.#exit !== undefined;
  }

  get frozen(): boolean {
    return this.running && this.#postponed !== undefined;
  }

  /** Exits with code 1, with `stderr` as its last words. */
  crash(stderr = ''): void {
    if (this.running) this.#stderr.write(stderr);
    this.#end({ code: 1 });
  }

  /** Hangs, as under SIGSTOP: it reads and writes nothing, and only SIGKILL ends it. */
  freeze(): void {
    this.#postponed ??= [];
  }

  /** Catches up on all that happened while it was frozen. */
  thaw(): void {
    const postponed = this.#postponed ?? [];
    this.#postponed = undefined;
    for (const act of postponed) this.#act(act);
  }

  /** Writes to its stdout, whether or not that makes sense as a frame. */
  write(text: string): void {
    this.#act(() => this.#stdout.write(text));
  }

  /** Calls one of the host's services of its own accord, outside any call. */
  callService(service: string, method: string, params: unknown = {}): Promise<unknown> {
    return this.#peer.callService(service, method, params);
  }

  /** @internal Resolves when it may write on, so that an endless stream neither fills the memory nor starves timers. */
  async drained(): Promise<void> {
    if (++this.#chunks % CHUNKS_PER_TURN === 0) await nextTurn();
    if (this.frozen) await new Promise<void>((resolve) => this.#act(resolve));
    if (this.#stdout.writableNeedDrain) await new Promise((resolve) => this.#stdout.once('drain', resolve));
  }

  #read(frame: FakeFrame): void {
    if (this.received.push(frame) > FRAMES_KEPT) this.received.shift();
    this.#act(() => void this.#peer.receive(frame));
  }

  #act(act: () => void): void {
    if (!this.running) return;
    noteFrame();
    if (this.#postponed) this.#postponed.push(act);
    else act();
  }

  #leave(exit: ProcessExit): void {
    if (!this.#script.unkillable) this.#act(() => this.#end(exit));
  }

  #end(exit: ProcessExit): void {
    const resolve = this.#exit;
    if (!resolve) return;
    this.#exit = undefined;
    this.#peer.close();
    this.#stdout.end();
    this.#stderr.end();
    resolve(exit);
  }
}
