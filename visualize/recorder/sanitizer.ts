import { createHmac, randomBytes } from 'node:crypto';
import { labelOf } from '../../src/base/secret-names.js';
import type { HostEvent } from '../../src/ports/events.js';
import { startOf } from '../../src/base/shorten.js';

const HIDDEN = '[redacted]';
const ALIAS = /\[redacted [\da-f]{12}\]/g;
/** How many characters of one value are kept, names included. */
const VALUE_LENGTH = 32 * 1024;
const TEXT_LENGTH = 16 * 1024;
/** Text is cut after it is redacted, with this much more in view, so that a cut cannot leave half a secret. */
const OVERLAP = 4 * 1024;
const DEPTH = 24;
const NAMES_REMEMBERED = 4096;

/** Fields of events that hold the runtime's own words, and the names by which records refer to each other. */
const identifiers = new Set(
  'type extension key state phase cause sidecars point outcome model method source level'.split(' '),
);

/** Fields of the UI by which a form or an action is sent back. It would not work with them changed. */
const uiIdentifiers = new Set('type extension key id surfaceId actionId kind'.split(' '));

/** Makes values fit to keep: plain JSON of bounded size, with secrets redacted. */
export class Sanitizer {
  readonly #secretNames = new Map<string, boolean>();
  readonly #aliases = new Map<string, string>();
  readonly #salt = randomBytes(16);
  #room = 0;

  constructor(
    public redact: (text: string) => string,
    /** For what an extension shows. */
    public redactShown = redact,
  ) {}

  /** Any field that is not known to be harmless is treated as text from outside. */
  event(event: HostEvent): HostEvent {
    if (event.type.startsWith('ui.')) return this.#shown(event, '') as HostEvent;
    const fields = Object.entries(event).map(([name, value]) => [name, this.#field(name, value)]);
    return Object.fromEntries(fields) as HostEvent;
  }

  value(value: unknown): unknown {
    this.#room = VALUE_LENGTH;
    try {
      return this.#copy(value, '', 0);
    } catch {
      return '… unreadable';
    }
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
      const label = this.#marking(labelOf(value, its));
      return [its, label && this.#hides(label, JSON.stringify(item)) ? HIDDEN : this.#shown(item, its)];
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

  /** @param secretName The name of the field that it stands in, however deeply, if that marks a secret. */
  #copy(value: unknown, secretName: string, depth: number): unknown {
    this.#room -= 8;
    if (typeof value === 'string') return secretName && value ? HIDDEN : this.#text(value);
    if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
    if (typeof value === 'number')
      return secretName && this.#hides(secretName, String(value)) ? HIDDEN : value;
    if (typeof value === 'bigint') return this.#copy(String(value), secretName, depth);
    if (typeof value === 'boolean' || value === null) return value;
    if (typeof value !== 'object') return undefined;
    if (depth >= DEPTH) return '… nested too deeply';
    if (ArrayBuffer.isView(value)) return `… ${value.byteLength} bytes`;
    if ('toJSON' in value && typeof value.toJSON === 'function')
      return this.#copy(value.toJSON(), secretName, depth + 1);

    if (value instanceof Map || value instanceof Set)
      return `… a ${value[Symbol.toStringTag]} of ${value.size}`;

    if (Array.isArray(value)) {
      const items: unknown[] = [];
      for (const item of value) {
        if (this.#room <= 0) return [...items, `… ${value.length - items.length} more`];
        items.push(this.#copy(item, this.#marking(labelOf(value, items.length)) ?? secretName, depth + 1));
      }
      return items;
    }
    const all = Object.entries(value);
    const fields: [string, unknown][] = [];
    for (const [name, item] of all) {
      if (this.#room <= 0)
        return Object.fromEntries([...fields, ['…', `${all.length - fields.length} more`]]);
      const marker = this.#marking(labelOf(value, name) ?? name) ?? secretName;
      fields.push([this.#text(name), this.#copy(item, marker, depth + 1)]);
    }
    return Object.fromEntries(fields);
  }

  #text(text: string): string {
    const length = Math.max(256, Math.min(TEXT_LENGTH, this.#room));
    const safe = this.redact(text.slice(0, length + OVERLAP));
    this.#room -= Math.min(text.length, length + OVERLAP);
    if (text.length <= length) return safe;
    // Redaction may have shrunk the text, and brought the edge of what it saw into view.
    const end =
      text.length > length + OVERLAP ? Math.max(0, Math.min(length, safe.length - OVERLAP)) : length;
    return `${startOf(safe, end)}… cut from ${text.length} characters`;
  }

  /** The end of the name, if that marks a secret. The redactor knows which do, so it is asked. */
  #marking(whole: string | undefined): string | undefined {
    const name = whole?.slice(-128);
    return name && remembered(this.#secretNames, name, () => this.#hides(name, '"a=b"')) ? name : undefined;
  }

  #hides(name: string, json: string): boolean {
    return !this.redact(`"${name}": ${json}`).endsWith(json);
  }
}

function remembered<Value>(memory: Map<string, Value>, key: string, compute: () => Value): Value {
  const known = memory.get(key);
  if (known !== undefined) return known;
  if (memory.size >= NAMES_REMEMBERED) memory.clear();
  const value = compute();
  memory.set(key, value);
  return value;
}
