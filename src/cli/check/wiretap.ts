import { setTimeout as delay } from 'node:timers/promises';
import {
  createProcessLauncher,
  type Launcher,
  type ProcessExit,
  type SidecarProcess,
} from '../../actors/launcher.js';
import { isRecord, parseFrame, requestFrame } from '../../protocol/envelope.js';
import { wireLimits } from '../../protocol/limits.js';
import { LineSplitter } from '../../protocol/line-splitter.js';
import type { WireErrorJson } from '../../protocol/wire-errors.js';

/** Far from the host's own ids. The host drops the answer, as it does any that it did not ask for. */
const PROBE_ID = 900_000_001;
export const PATIENCE_MS = 5_000;

/** Starts sidecars as usual, and can then do to the latest what a host never would. */
export class Wiretap {
  #process: SidecarProcess | undefined;
  #answered: ((error: WireErrorJson | 'result') => void) | undefined;
  /** The signals that the latest process had to be sent. */
  signals: string[] = [];
  /** Whether the last answer has the shape of that to `extension/shutdown`. */
  answeredShutdown = false;

  readonly #launch = createProcessLauncher();
  readonly launcher: Launcher = (spec) => {
    const child = (this.#process = this.#launch(spec));
    const signals: string[] = (this.signals = []);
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
    return { ...child, kill };
  };

  /** Resolves to the error that it answers with, or to nothing if it does not answer in time. */
  async ask(method: string): Promise<WireErrorJson | 'result' | undefined> {
    const answer = new Promise<WireErrorJson | 'result'>((resolve) => (this.#answered = resolve));
    this.write(requestFrame(PROBE_ID, method, '{}'));
    return inTime(answer).finally(() => (this.#answered = undefined));
  }

  #overhear(line: string): void {
    const frame = parseFrame(line);
    if (frame?.kind !== 'response') return;
    if (frame.id === PROBE_ID) this.#answered?.(frame.error ?? 'result');
    this.answeredShutdown = isRecord(frame.result) && typeof frame.result.accepted === 'boolean';
  }

  write(line: string): void {
    this.#process?.stdin.write(`${line}\n`);
  }

  closeStdin(): void {
    this.#process?.stdin.end();
  }

  /** Resolves to nothing if it does not exit in time. */
  exit(): Promise<ProcessExit | undefined> {
    return inTime(Promise.resolve(this.#process?.exited));
  }
}

async function inTime<T>(promise: Promise<T>): Promise<T | undefined> {
  const settled = new AbortController();
  const timeout = delay(PATIENCE_MS, undefined, { signal: settled.signal }).catch(() => undefined);
  return Promise.race([promise, timeout]).finally(() => settled.abort());
}
