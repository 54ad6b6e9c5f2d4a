import { createInterface, type Interface } from 'node:readline/promises';
import { plainText } from '../base/plain-text.js';
import { prompt } from './terminal.js';

/** stdin while `pillion dev` runs. A line answers the open question, if there is one, and is otherwise a call. */
export class DevConsole {
  #lines: Interface | undefined;
  #call: ((line: string) => Promise<void>) | undefined;
  readonly #ended = new AbortController();
  #isAskingSecret = false;

  /** Calls run side by side, so that one which hangs or asks does not hold up the next. */
  onLine(call: (line: string) => Promise<void>): void {
    this.#call = call;
    this.#listen();
  }

  /** It may be asked while the extensions start. After Ctrl-D the answer is empty. */
  async ask(question: string, moot: AbortSignal, isSecret = false): Promise<string> {
    const signal = AbortSignal.any([moot, this.#ended.signal]);
    if (signal.aborted) return '';
    if (isSecret) return this.#askSecret(question, moot);
    this.#listen();
    process.stderr.write(plainText(question));
    return this.#lines?.question('', { signal }).catch(() => '') ?? '';
  }

  close(): void {
    this.#end();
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
    if (this.#ended.signal.aborted || this.#isAskingSecret) return;
    this.#lines ??= createInterface({ input: process.stdin, terminal: false })
      .on('line', (line) => line.trim() !== '' && void this.#call?.(line.trim()))
      .on('close', this.#end);
  }

  readonly #end = (): void => this.#ended.abort();
}
