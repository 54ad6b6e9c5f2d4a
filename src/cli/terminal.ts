import { createInterface } from 'node:readline/promises';
import { styleText } from 'node:util';
import type { ErrorJson } from '../base/errors.js';
import { plainText } from '../base/plain-text.js';

type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow';
/** Text, or text with a style. Whatever it holds, it reaches the terminal as text. */
export type Span = string | readonly [Style, string];

function render(stream: NodeJS.WriteStream, spans: readonly Span[]): string {
  return spans
    .map((span) =>
      typeof span === 'string' ? plainText(span) : styleText(span[0], plainText(span[1]), { stream }),
    )
    .join('');
}

let isReaderGone = false;

/** A reader that has had enough, as in `pillion list | head -1`, is no failure. */
export function tolerateClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
      if (stream === process.stdout) isReaderGone = true;
    });
  }
}

export const hasReader = () => !isReaderGone;

/** Resolves when all that was printed has left the process. */
export async function flushOutput(): Promise<void> {
  for (const stream of [process.stdout, process.stderr])
    await new Promise((resolve) => stream.write('', resolve));
}

/** A line of the result, on stdout. */
export function print(...spans: Span[]): void {
  process.stdout.write(`${render(process.stdout, spans)}\n`);
}

/** A line of progress or diagnosis, on stderr. */
export function tell(...spans: Span[]): void {
  process.stderr.write(`${render(process.stderr, spans)}\n`);
}

/** JSON leaves some control characters as they are, and a terminal would act on those. */
export function printJson(value: unknown, indent = 2): void {
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  process.stdout.write(
    `${JSON.stringify(value, null, indent).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escape)}\n`,
  );
}

export function tellError({ code, message, hint }: ErrorJson, level: 'error' | 'warning' = 'error'): void {
  tell([level === 'error' ? 'red' : 'yellow', level], ` ${message.replaceAll('\n', '\n  ')} `, [
    'dim',
    `(${code})`,
  ]);
  tell(['dim', `  ${hint}`]);
}

/** One line for each row, so that no cell can pose as another row. The last column is not padded. */
export function printTable(rows: readonly (readonly Span[])[], write = print): void {
  const textOf = (span: Span) =>
    plainText(typeof span === 'string' ? span : span[1])
      .replace(/[\n\t]+/g, ' ')
      // A long gap would push the rows above it off the screen.
      .replace(/\s{20,}/g, (gap) => `[${gap.length} spaces]`);
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, textOf(cell).length)));
  for (const row of rows) {
    write(
      ...row.map((cell, column): Span => {
        const text =
          column === row.length - 1 ? textOf(cell) : textOf(cell).padEnd((widths[column] ?? 0) + 2);
        return typeof cell === 'string' ? text : [cell[0], text];
      }),
    );
  }
}

/** Asks on the terminal. Ctrl-C and Ctrl-D both give an empty answer, and Ctrl-C also interrupts the command. */
export async function prompt(question: string, signal: AbortSignal, isSecret = false): Promise<string> {
  // With no output, the keys are read and nothing is echoed.
  const lines = createInterface({
    input: process.stdin,
    ...(isSecret ? { terminal: true } : { output: process.stderr }),
  });
  if (isSecret) process.stderr.write(plainText(question));
  lines.on('SIGINT', () => process.emit('SIGINT', 'SIGINT'));
  try {
    const closed = new Promise<string>((resolve) => lines.on('close', () => resolve('')));
    return await Promise.race([lines.question(plainText(question), { signal }).catch(() => ''), closed]);
  } finally {
    lines.close();
    if (isSecret) process.stderr.write('\n');
  }
}
