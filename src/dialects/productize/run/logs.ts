import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { toPillionError, type PillionError } from '../../../base/errors.js';
import { hidden } from '../../../base/known-secrets.js';
import { isSecretName } from '../../../base/secret-names.js';
import { shorten } from '../../../base/shorten.js';
import { LineLog, lineLogDefaults } from '../../../storage/line-log.js';
import type { ProductizeEvent } from '../events.js';
import type { CallRecord } from '../options.js';

/** The requests of the host's that an audit has. Of an extension's, it has all. */
const AUDITED = new Set(['initialize', 'execute_hook', 'shutdown']);
const METHOD_LENGTH = 200;

/** The two files of a run, each in Productize's format. */
export class RunLogs {
  readonly journalPath: string;
  readonly auditPath: string;
  readonly #journal: LineLog<object>;
  readonly #audit: LineLog<object>;

  constructor(
    private readonly folder: string,
    warn: (error: PillionError) => void,
  ) {
    const log = (name: string, path: string) =>
      new LineLog<object>(name, { ...lineLogDefaults, path }, (line) => [line], warn);
    this.journalPath = join(folder, 'events.jsonl');
    this.auditPath = join(folder, 'extensions.jsonl');
    this.#journal = log('journal', this.journalPath);
    this.#audit = log('audit log', this.auditPath);
  }

  /** A run that is taken up again adds to its journal, and begins a new audit. */
  async open(): Promise<void> {
    try {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await writeFile(this.journalPath, '', { flag: 'a', mode: 0o600 });
      await writeFile(this.auditPath, '', { mode: 0o600 });
    } catch (thrown) {
      throw toPillionError(thrown, 'AUDIT_FAILED', {
        doing: `The logs of the run cannot be opened in ${this.folder}`,
        hint: 'Check that the host may write there, or give it another runsFolder.',
      });
    }
  }

  addEvent(event: ProductizeEvent, redact: (text: string) => string): void {
    // A copy: the publisher may change its payload before the batch is written.
    const json = JSON.stringify(event.payload, (name, value: unknown) => {
      if (typeof value === 'number' && redact(String(value)) === hidden) return hidden;
      if (typeof value !== 'string' || value === '') return value;
      return isSecretName(name) ? hidden : redact(value);
    });
    this.#journal.add({ ...event, payload: JSON.parse(json) as unknown });
  }

  addCall({ extension, direction, method, capability, latencyMs, error }: CallRecord): void {
    if (direction === 'host→ext' && !AUDITED.has(method)) return;
    this.#audit.add({
      ts: new Date().toISOString(),
      extension,
      direction,
      method: shorten(method, METHOD_LENGTH),
      capability,
      latency_ms: latencyMs,
      result: error === undefined ? 'ok' : 'error',
      error,
    });
  }

  /** Never rejects. */
  async flush(): Promise<void> {
    await this.#audit.flush();
    await this.#journal.flush();
  }
}
