import { hidden } from './known-secrets.js';
import { labelOf } from './secret-names.js';
import { startOf } from './shorten.js';

/** How many characters of one value are kept, names included. */
const VALUE_LENGTH = 32 * 1024;
const TEXT_LENGTH = 16 * 1024;
/** Text is cut after it is redacted, with this much more in view, so that a cut cannot leave half a secret. */
const OVERLAP = 4 * 1024;
const DEPTH = 24;
const NAMES_REMEMBERED = 4096;

/** Makes values fit to keep: plain JSON of bounded size, with secrets redacted. */
export class ValueRedactor {
  readonly #secretNames = new Map<string, boolean>();
  #room = 0;

  constructor(public redact: (text: string) => string) {}

  value(value: unknown): unknown {
    this.#room = VALUE_LENGTH;
    try {
      return this.#copy(value, '', 0);
    } catch {
      return '… unreadable';
    }
  }

  /** @param secretName The name of the field that it stands in, however deeply, if that marks a secret. */
  #copy(value: unknown, secretName: string, depth: number): unknown {
    this.#room -= 8;
    if (typeof value === 'string') return secretName && value ? hidden : this.#text(value);
    if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
    if (typeof value === 'number')
      return secretName && this.hides(secretName, String(value)) ? hidden : value;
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
        items.push(this.#copy(item, this.marking(labelOf(value, items.length)) ?? secretName, depth + 1));
      }
      return items;
    }
    const all = Object.entries(value);
    const fields: [string, unknown][] = [];
    for (const [name, item] of all) {
      if (this.#room <= 0)
        return Object.fromEntries([...fields, ['…', `${all.length - fields.length} more`]]);
      const marker = this.marking(labelOf(value, name) ?? name) ?? secretName;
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
  protected marking(whole: string | undefined): string | undefined {
    const name = whole?.slice(-128);
    return name && remembered(this.#secretNames, name, () => this.hides(name, '"a=b"')) ? name : undefined;
  }

  protected hides(name: string, json: string): boolean {
    return !this.redact(`"${name}": ${json}`).endsWith(json);
  }
}

export function remembered<Value>(memory: Map<string, Value>, key: string, compute: () => Value): Value {
  const known = memory.get(key);
  if (known !== undefined) return known;
  if (memory.size >= NAMES_REMEMBERED) memory.clear();
  const value = compute();
  memory.set(key, value);
  return value;
}
