import { styleText } from 'node:util';
import { plainText } from 'pillion';

const LABEL_WIDTH = 21;
const MAX_WIDTH = 110;
const tones = { bold: 'bold', dim: 'dim', bad: 'red', good: 'green', warn: 'yellow', voice: 'cyan' };

/** Two columns: who, and what. All text passes through `plainText`, since any of it may be an extension's. */
export class Terminal {
  /** The row that `stream` has left unfinished. */
  #open;
  /** Wraps each write. The chat uses it to keep its prompt below the output. */
  around = (write) => write();

  /** A line across both columns. */
  line(text = '', tone) {
    this.endRow();
    this.around(() => process.stdout.write(`${this.#paint(plainText(text), tone)}\n`));
  }

  heading(text) {
    this.line();
    this.line(text, 'bold');
  }

  row(label, text, tone) {
    this.endRow();
    this.around(() => {
      this.stream(label, text, tone);
      this.endRow();
    });
  }

  /** Adds to the open row. If something else was printed meanwhile, it begins another. */
  stream(label, text, tone) {
    if (this.#open?.label !== label) {
      this.endRow();
      const margin = this.margin(label);
      process.stdout.write(this.#paint(margin, 'dim'));
      this.#open = { label, column: margin.length };
    }
    process.stdout.write(this.#paint(this.#wrap(plainText(text)), tone));
  }

  endRow() {
    if (this.#open) process.stdout.write('\n');
    this.#open = undefined;
  }

  error({ code, message, hint }) {
    this.row(code ?? 'error', message, 'bad');
    if (hint) this.row('hint', hint);
  }

  margin(label) {
    return `  ${plainText(label).replace(/\s/g, ' ')} `.padEnd(LABEL_WIDTH + 2);
  }

  #wrap(text) {
    const width = Math.min(process.stdout.columns || MAX_WIDTH, MAX_WIDTH);
    const indent = this.margin('');
    return text.replace(/\n|[^ \n]+ ?| /g, (word) => {
      const { column } = this.#open;
      const breaks = word === '\n' || (column > indent.length && column + word.length > width);
      const shown = word === '\n' ? '' : word;
      this.#open.column = (breaks ? indent.length : column) + shown.length;
      return breaks ? `\n${indent}${shown}` : shown;
    });
  }

  #paint(text, tone) {
    return tone ? styleText(tones[tone], text) : text;
  }
}
