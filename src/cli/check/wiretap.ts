import { PassThrough } from 'node:stream';
import {
  createProcessLauncher,
  type Launcher,
  type ProcessExit,
  type SidecarProcess,
} from '../../actors/process/launcher.js';
import { within } from '../../base/clock.js';
import { parseFrame, requestFrame } from '../../protocol/rpc/envelope.js';
import { isRecord } from '../../base/json.js';
import { wireLimits } from '../../base/limits.js';
import { LineSplitter } from '../../protocol/rpc/line-splitter.js';
import type { WireErrorJson } from '../../protocol/rpc/wire-errors.js';

/** Far from the host's own ids. The host drops the answer, as it does any that it did not ask for. */
const PROBE_ID = 900_000_001;
export const PATIENCE_MS = 5_000;
/** In place of a round trip, for a sidecar that answers no probe. */
const SETTLE_MS = 200;
const CANCEL = /"id":(\d+),"method":"extension\/provider\/stream\/cancel"/;

/** Starts sidecars as usual, and can then do to the latest what a host never would. */
export class Wiretap {
  #process: SidecarProcess | undefined;
  /** What the host writes to. Probes go the same way, to keep their place in line. */
  #stdin: PassThrough | undefined;
  #answered: ((error: WireErrorJson | 'result') => void) | undefined;
  /** The signals that the latest process had to be sent. */
  signals: string[] = [];
  /** Whether the last answer has the shape of that to a shutdown. */
  answeredShutdown = false;
  /** Whether it has answered a probe, so that one can serve to wait for it. */
  #answersProbes = false;
  #cancelId: number | undefined;
  #cancelAnswered: (() => void) | undefined;

  readonly #launch = createProcessLauncher();
  readonly launcher: Launcher = (spec) => {
    const child = (this.#process = this.#launch(spec));
    const signals: string[] = (this.signals = []);
    this.answeredShutdown = false;
    const lines = new LineSplitter(wireLimits.frameBytes);
    const listen = (chunk: Buffer) => {
      try {
        lines.push(chunk);
        for (let line = lines.next(); line !== undefined; line = lines.next()) this.#overhear(line);
      } catch {
        // The frame is too large, which the host reports.
        child.stdout.off('data', listen);
      }
    };
    child.stdout.on('data', listen);
    const kill: SidecarProcess['kill'] = (signal) => {
      signals.push(signal);
      child.kill(signal);
    };
    const stdin = new PassThrough().on('data', (chunk: Buffer) => {
      const id = CANCEL.exec(chunk.toString())?.[1];
      if (id !== undefined) this.#cancelId = Number(id);
    });
    stdin.pipe(child.stdin).on('error', (error) => stdin.destroy(error));
    this.#stdin = stdin;
    return { ...child, stdin, kill };
  };

  /** Resolves to the error that it answers with, or to nothing if it does not answer in time. */
  async ask(method: string): Promise<WireErrorJson | 'result' | undefined> {
    const answer = new Promise<WireErrorJson | 'result'>((resolve) => (this.#answered = resolve));
    this.write(requestFrame(PROBE_ID, method, '{}'));
    const gone = this.#process?.exited.then(() => undefined);
    const heard = await inTime(Promise.race([answer, gone]));
    this.#answered = undefined;
    this.#answersProbes ||= heard !== undefined;
    return heard;
  }

  /** Waits until it has read all that was sent, since a notification has no answer. False if it has died of that. */
  async catchUp(): Promise<boolean> {
    if (this.#answersProbes && (await this.ask('check/unknown')) !== undefined) return true;
    return (await inTime(Promise.resolve(this.#process?.exited), SETTLE_MS)) === undefined;
  }

  /** Runs `cancel`, and resolves to false if that sends a cancel which is not answered in time. */
  async answersCancel(cancel: () => Promise<unknown>): Promise<boolean> {
    const answered = new Promise<true>((resolve) => (this.#cancelAnswered = () => resolve(true)));
    this.#cancelId = undefined;
    await cancel();
    await this.catchUp();
    return this.#cancelId === undefined || (await inTime(answered)) === true;
  }

  #overhear(line: string): void {
    const frame = parseFrame(line);
    if (frame?.kind !== 'response') return;
    if (frame.id === PROBE_ID) this.#answered?.(frame.error ?? 'result');
    if (frame.id === this.#cancelId && !frame.error) this.#cancelAnswered?.();
    this.answeredShutdown =
      isRecord(frame.result) && typeof (frame.result.accepted ?? frame.result.acknowledged) === 'boolean';
  }

  /** A turn later, behind the frames that the host has gathered but not yet written. */
  write(line: string): void {
    const stdin = this.#stdin;
    setImmediate(() => stdin?.writable && stdin.write(`${line}\n`));
  }

  closeStdin(): void {
    this.#stdin?.end();
  }

  /** Resolves to nothing if it does not exit in time. */
  exit(): Promise<ProcessExit | undefined> {
    return inTime(Promise.resolve(this.#process?.exited));
  }
}

async function inTime<T>(promise: Promise<T>, ms = PATIENCE_MS): Promise<T | undefined> {
  return (await within(ms, promise)) ? promise : undefined;
}
