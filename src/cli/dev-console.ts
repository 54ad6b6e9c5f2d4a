import { createInterface, type Interface } from 'node:readline';
import { plainText } from '../protocol/plain-text.js';

/** stdin while `pillion dev` runs. A line answers the open question, if there is one, and is otherwise a call. */
export class DevConsole {
  #lines: Interface | undefined;
  #answer: ((line: string) => void) | undefined;

  /** Calls run side by side, so that one which hangs or asks does not hold up the next. */
  onLine(call: (line: string) => Promise<void>): void {
    // The terminal's own line editing is left on, so that logs can appear between keystrokes.
    this.#lines = createInterface({ input: process.stdin, terminal: false }).on('line', (line) => {
      if (this.#answer) this.#answer(line);
      else if (line.trim() !== '') void call(line.trim());
    });
  }

  ask(question: string, signal: AbortSignal): Promise<string> {
    if (signal.aborted) return Promise.resolve('');
    process.stderr.write(plainText(question));
    return new Promise((resolve) => {
      const cancel = () => this.#answer?.('');
      signal.addEventListener('abort', cancel);
      this.#answer = (line) => {
        this.#answer = undefined;
        signal.removeEventListener('abort', cancel);
        resolve(line);
      };
    });
  }

  close(): void {
    this.#lines?.close();
  }
}
