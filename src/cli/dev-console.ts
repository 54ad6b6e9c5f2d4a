import { createInterface } from 'node:readline';
import { plainText } from '../base/plain-text.js';
import { prompt } from './terminal.js';

/** stdin while `pillion dev` runs. A line answers the open question, if there is one, and is otherwise a call. */
export class DevConsole {
  #lines: ReturnType<typeof createInterface> | undefined;
  #call: ((line: string) => Promise<void>) | undefined;
  #answer: ((line: string) => void) | undefined;
  #hasEnded = false;
  #isAskingSecret = false;

  /** Calls run side by side, so that one which hangs or asks does not hold up the next. */
  onLine(call: (line: string) => Promise<void>): void {
    this.#call = call;
    this.#listen();
  }

  /** It may be asked while the extensions start. After Ctrl-D the answer is empty. */
  ask(question: string, signal: AbortSignal, isSecret = false): Promise<string> {
    if (signal.aborted || this.#hasEnded) return Promise.resolve('');
    if (isSecret) return this.#askSecret(question, signal);
    this.#listen();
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
    this.#hasEnded = true;
    this.#lines?.close();
  }

  /** The terminal's own line editing would show it, so the prompt has the keys to itself meanwhile. */
  async #askSecret(question: string, signal: AbortSignal): Promise<string> {
    this.#lines?.off('close', this.#end).close();
    this.#lines = undefined;
    this.#isAskingSecret = true;
    try {
      return await prompt(question, signal, true);
    } finally {
      this.#isAskingSecret = false;
      this.#listen();
    }
  }

  // The terminal's own line editing is left on, so that logs can appear between keystrokes.
  #listen(): void {
    if (this.#hasEnded || this.#isAskingSecret) return;
    this.#lines ??= createInterface({ input: process.stdin, terminal: false })
      .on('line', (line) => {
        if (this.#answer) this.#answer(line);
        else if (line.trim() !== '') void this.#call?.(line.trim());
      })
      .on('close', this.#end);
  }

  readonly #end = (): void => {
    this.#hasEnded = true;
    this.#answer?.('');
  };
}
