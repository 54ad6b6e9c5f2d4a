import { createHmac, randomBytes } from 'node:crypto';
import { hidden } from '../../src/base/known-secrets.js';
import { labelOf } from '../../src/base/secret-names.js';
import type { HostEvent } from '../../src/ports/events.js';
import { remembered, ValueRedactor } from '../../src/base/value-redactor.js';

const ALIAS = /\[redacted [\da-f]{12}\]/g;

/** Fields of events that hold the runtime's own words, and the names by which records refer to each other. */
const identifiers = new Set(
  'type extension key state phase cause sidecars point outcome model method source level'.split(' '),
);

/** Fields of the UI by which a form or an action is sent back. It would not work with them changed. */
const uiIdentifiers = new Set('type extension key id surfaceId actionId kind'.split(' '));

/** Makes events fit to keep, and leaves whole what a reader of the recording needs. */
export class Sanitizer extends ValueRedactor {
  readonly #aliases = new Map<string, string>();
  readonly #salt = randomBytes(16);

  constructor(
    redact: (text: string) => string,
    /** For what an extension shows. */
    public redactShown = redact,
  ) {
    super(redact);
  }

  /** Any field that is not known to be harmless is treated as text from outside. */
  event(event: HostEvent): HostEvent {
    if (event.type.startsWith('ui.')) return this.#shown(event, '') as HostEvent;
    const fields = Object.entries(event).map(([name, value]) => [name, this.#field(name, value)]);
    return Object.fromEntries(fields) as HostEvent;
  }

  /** A scope that looks like a secret, as a session token does, gets an alias that still tells it from others. */
  scope(scope: string): string {
    return remembered(this.#aliases, scope, () => {
      if (scope.length <= 256 && this.redact(scope) === scope) return scope;
      return this.#alias(scope);
    });
  }

  /** An option or a default of a form is sent back, so one that holds a secret gets an alias too. */
  choice(text: string): string {
    return this.redactShown(text) === text ? text : this.#alias(text);
  }

  /** Undoes `choice` for these originals, also where text was typed around an alias. */
  restore(text: string, originals: readonly string[]): string {
    return text.replace(ALIAS, (alias) => originals.find((it) => this.#alias(it) === alias) ?? alias);
  }

  /** Redacts the `error` of each, and leaves their ids as they are. */
  errorsOf<Item extends { readonly error?: unknown }>(items: readonly Item[]): Item[] {
    return items.map((item) => (item.error ? { ...item, error: this.#error(item.error) } : item));
  }

  #alias(text: string): string {
    return `[redacted ${createHmac('sha256', this.#salt).update(text).digest('hex').slice(0, 12)}]`;
  }

  #field(name: string, value: unknown): unknown {
    if (identifiers.has(name) || typeof value === 'number') return value;
    if (name === 'scope' && typeof value === 'string') return this.scope(value);
    if (name === 'error' && value) return this.#error(value);
    if (name === 'steps' && Array.isArray(value)) return this.errorsOf(value);
    if (name !== 'report') return this.value(value);
    const report = value as { readonly failed: readonly { readonly error: unknown }[] };
    return { ...report, failed: this.errorsOf(report.failed) };
  }

  /** The UI service has bounded it, and taken out its own process's known secrets. A recording is made to be shared. */
  #shown(value: unknown, name: string): unknown {
    if (uiIdentifiers.has(name)) return value;
    if (typeof value === 'string' && (name === 'options' || name === 'default')) return this.choice(value);
    if (typeof value === 'string') return name === 'scope' ? this.scope(value) : this.redactShown(value);
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.#shown(item, name));
    const fields = Object.entries(value).map(([its, item]) => {
      const label = this.marking(labelOf(value, its));
      return [its, label && this.hides(label, JSON.stringify(item)) ? hidden : this.#shown(item, its)];
    });
    return Object.fromEntries(fields);
  }

  #error(error: object): unknown {
    const fields = Object.entries(error);
    return Object.fromEntries(
      fields.map(([name, value]) => [
        name,
        name === 'code' || name === 'extension' ? value : this.value(value),
      ]),
    );
  }
}
