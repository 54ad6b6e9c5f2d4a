import { clearScreenDown, createInterface, cursorTo, moveCursor } from 'node:readline';

const MAX_WAITING_LINES = 1_000;

/** Lines from a person or a pipe. A line that comes before its prompt waits for it. */
export class Keyboard {
  #interactive = Boolean(process.stdin.isTTY && process.stdout.isTTY);
  #lines = [];
  /** The last one gets the next line, so a question can cut in on the chat's own prompt. */
  #readers = [];
  #closed = false;
  #readline;
  #terminal;

  constructor(terminal, onInterrupt) {
    this.#terminal = terminal;
    const output = this.#interactive ? process.stdout : undefined;
    this.#readline = createInterface({ input: process.stdin, output, prompt: '', crlfDelay: Infinity })
      .on('SIGINT', onInterrupt)
      .on('line', (line) => {
        const reader = this.#readers.at(-1);
        if (reader) reader.finish(line);
        else if (this.#lines.push(line) >= MAX_WAITING_LINES) this.#readline.pause();
      })
      .on('close', () => {
        this.#closed = true;
        for (const reader of this.#readers.toReversed()) reader.finish(undefined);
      });
    if (this.#interactive) terminal.around = (write) => this.#abovePrompt(write);
  }

  /** The next line, or `undefined` at the end of the input or when the signal aborts. */
  async read(label, signal) {
    if (signal.aborted) return undefined;
    const waiting = this.#lines.shift();
    const line = waiting ?? (this.#closed ? undefined : await this.#prompt(label, signal));
    // Only what was typed at a prompt is on the screen already.
    if (line !== undefined && (waiting !== undefined || !this.#interactive)) this.#terminal.row(label, line);
    return line?.trim();
  }

  close() {
    this.#readline.close();
    // An open pipe would keep the process alive.
    process.stdin.destroy();
  }

  #prompt(label, signal) {
    return new Promise((resolve) => {
      const abort = () => reader.finish(undefined);
      const reader = {
        label,
        finish: (line) => {
          signal.removeEventListener('abort', abort);
          this.#readers.splice(this.#readers.indexOf(reader), 1);
          if (line === undefined && this.#interactive) this.#discardTyping();
          this.#showPrompt();
          resolve(line);
        },
      };
      signal.addEventListener('abort', abort);
      this.#terminal.endRow();
      this.#readers.push(reader);
      this.#showPrompt();
    });
  }

  #showPrompt() {
    if (this.#closed) return;
    const reader = this.#readers.at(-1);
    this.#readline.setPrompt(reader ? this.#terminal.margin(`${reader.label} >`) : '');
    if (reader) this.#readline.prompt(true);
  }

  #discardTyping() {
    if (!this.#closed) {
      this.#readline.write(null, { ctrl: true, name: 'e' });
      this.#readline.write(null, { ctrl: true, name: 'u' });
    }
    process.stdout.write('\n');
  }

  #abovePrompt(write) {
    if (this.#readers.length === 0) return write();
    const { rows } = this.#readline.getCursorPos();
    moveCursor(process.stdout, 0, -rows);
    cursorTo(process.stdout, 0);
    clearScreenDown(process.stdout);
    write();
    // Or readline would go up by as many rows again, to redraw a long line.
    this.#readline.prevRows = 0;
    this.#showPrompt();
  }
}
