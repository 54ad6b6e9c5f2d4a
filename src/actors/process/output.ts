import type { Readable } from 'node:stream';
import type { EventSink } from '../../ports/events.js';
import type { FullClock } from '../../base/clock.js';
import type { LogEntry } from '../../ports/connector.js';
import { attempt, type PillionError } from '../../base/errors.js';
import { keepLatest } from '../../base/collections.js';
import { createConcealer, secretsIn } from '../../base/known-secrets.js';
import { KiB } from '../../base/limits.js';
import { plainText } from '../../base/plain-text.js';
import { createLineRedactor, createRedactor } from '../../base/redact.js';
import { shorten, shortenStart } from '../../base/shorten.js';
import { visibleText } from '../../base/visible-text.js';
import { RateLimit } from '../../base/rate-limit.js';
import type { ThreadBudget } from '../../base/thread-budget.js';

const TAIL_LENGTH = 16 * KiB;
const TEXT_LENGTH = 8 * KiB;
/** Text is cut after it is redacted, with this much more in view, so that a cut cannot leave half a secret. */
const OVERLAP = 4 * KiB;
const MOST_ENVIRONMENTS = 64;
const LOGS_PER_SECOND = 500;
/** A line counts once for each so many characters, since all of them are redacted. */
const LOG_LINE_LENGTH = KiB;
/** Reading and decoding come before the text is seen, so they are charged by its length. */
const READ_PER_MS = 64 * KiB;
const WARNINGS_PER_SECOND = 50;

interface Lines {
  open: string;
  redact(line: string): string;
}

/** All that one peer says besides its frames: made safe to show, bounded, and reported. */
export class Output {
  #redact: (text: string) => string;
  #hideKnown: (text: string) => string;
  readonly #logs: RateLimit;
  readonly #warnings: RateLimit;
  #tail = '';
  #learned: ReadonlySet<string> = new Set();
  /** By the secrets in them. */
  readonly #environments = new Map<string, object>();

  constructor(
    private readonly extension: string,
    /** The peer's variables and config, for the secrets in them. */
    private readonly given: unknown,
    private readonly events: EventSink,
    clock: FullClock,
    private readonly budget: ThreadBudget,
  ) {
    this.#redact = createRedactor(given);
    this.#hideKnown = createConcealer(given);
    this.#logs = new RateLimit(LOGS_PER_SECOND, clock, () => this.#reportFlood('log lines', LOGS_PER_SECOND));
    this.#warnings = new RateLimit(WARNINGS_PER_SECOND, clock, () =>
      this.#reportFlood('faults', WARNINGS_PER_SECOND),
    );
  }

  /** Hides these too, in place of those of an earlier call. */
  conceal(secrets: ReadonlySet<string>): void {
    this.#learned = secrets;
    const all = [this.given, secrets, ...this.#environments.values()];
    this.#redact = createRedactor(all);
    this.#hideKnown = createConcealer(all);
  }

  /** Hides the secrets that a process is started with. */
  concealEnvironment(env: object): void {
    const key = JSON.stringify(secretsIn(env));
    if (this.#environments.has(key)) return;
    keepLatest(this.#environments.set(key, env), MOST_ENVIRONMENTS);
    this.conceal(this.#learned);
  }

  /** For what it shows a person, who may act on it: nothing is cut, and nothing goes but the secrets that are known. */
  show(text: string): string {
    return this.#hideKnown(visibleText(text));
  }

  /** The end of the stderr that was written to last, cleaned. */
  get tail(): string {
    return shortenStart(this.#redact(plainText(this.#tail)), TAIL_LENGTH).trim();
  }

  /** Reads stderr for as long as it lasts, and rests only while the budget is overdrawn. Resolves at its end. */
  follow(stderr: Readable, exited: Promise<unknown>): Promise<void> {
    // Each process has its own, so that another's output cannot part a secret.
    const lines: Lines = { open: '', redact: createLineRedactor((text) => this.#redact(text)) };
    let tail = '';
    let hasExited = false;
    // Its last words are not kept waiting.
    void exited.then(() => {
      hasExited = true;
      stderr.resume();
    });
    stderr.setEncoding('utf8').on('data', (text: string) => {
      const began = performance.now() - text.length / READ_PER_MS;
      this.#tail = tail = shortenStart(tail + text, TAIL_LENGTH + OVERLAP);
      if (this.events.observed) this.#splitLines(text, lines);
      this.budget.chargeSince(began);
      if (hasExited || !this.budget.isOverdrawn) return;
      stderr.pause();
      void this.budget.rest().then(() => stderr.resume());
    });
    return new Promise((resolve) => {
      const end = () => {
        this.#endLine(lines);
        resolve();
      };
      stderr.on('end', end).on('close', end).on('error', end);
    });
  }

  /** For logs and errors, which also lose what only looks like a secret. */
  clean(text: string, length = TEXT_LENGTH): string {
    return excerpt(text, length, (start) => this.#redact(plainText(start)));
  }

  log({ message, fields, ...entry }: LogEntry): void {
    if (!this.events.observed || !this.#mayLog(message)) return;
    const cleaned = { message: this.clean(message), ...(fields && { fields: this.#cleanFields(fields) }) };
    this.events.emit({ type: 'log', extension: this.extension, ...entry, ...cleaned });
  }

  warn(error: PillionError): void {
    if (this.#warnings.take()) this.events.warn(error);
  }

  #mayLog({ length }: string): boolean {
    return this.#logs.take(Math.ceil(Math.min(length, TEXT_LENGTH + OVERLAP) / LOG_LINE_LENGTH) || 1);
  }

  #splitLines(text: string, lines: Lines): void {
    for (let start = 0; start < text.length;) {
      const newline = text.indexOf('\n', start);
      // One more than is looked at, to tell a line that was cut.
      const room = TEXT_LENGTH + OVERLAP + 1 - lines.open.length;
      lines.open += text.slice(start, Math.min(newline < 0 ? text.length : newline, start + room));
      if (newline < 0) return;
      // In a flood, the rest of this read is not even split.
      start = this.#endLine(lines) ? newline + 1 : text.lastIndexOf('\n') + 1;
    }
  }

  /** Returns whether more lines are welcome. */
  #endLine(lines: Lines): boolean {
    const line = lines.open;
    lines.open = '';
    if (!this.#mayLog(line)) return false;
    const message = excerpt(line, TEXT_LENGTH, (text) => lines.redact(plainText(text)));
    if (message.trim() === '') return true;
    this.events.emit({ type: 'log', extension: this.extension, source: 'stderr', level: 'info', message });
    return true;
  }

  /** Values are redacted beside their names, since it is often the name that marks a secret. */
  #cleanFields(fields: Readonly<Record<string, unknown>>): Record<string, unknown> {
    let room = TEXT_LENGTH;
    const cleaned: [string, unknown][] = [];
    for (const [name, value] of Object.entries(fields)) {
      const prefix = `${name}: `;
      const text = prefix + (typeof value === 'string' ? value : serialize(value));
      if ((room -= text.length) < 0) return { ...Object.fromEntries(cleaned), truncated: true };
      const safe = this.clean(text);
      // In JSON text a control character is spelt out, and cleaning would not see it.
      const isPlain = typeof value === 'string' || !/\\(?:[bfr]|u00[01])/.test(text);
      cleaned.push(
        safe === text && isPlain ? [name, value] : [this.clean(name), safe.slice(safe.indexOf(': ') + 2)],
      );
    }
    return Object.fromEntries(cleaned);
  }

  #reportFlood(what: string, limit: number): void {
    const message = `More than ${limit} ${what} in a second: the rest of that second's are not reported.`;
    this.events.emit({ type: 'log', extension: this.extension, source: 'log', level: 'warn', message });
  }
}

/** The start of `text`, cleaned. The cut shows, even if cleaning has made that start short. */
function excerpt(text: string, length: number, clean: (start: string) => string): string {
  return shorten(clean(shorten(text, length + OVERLAP)), length);
}

/** A value that is nested more deeply than the stack allows counts as too long. */
const serialize = (value: unknown) => attempt(() => String(JSON.stringify(value))) ?? ' '.repeat(TEXT_LENGTH);
