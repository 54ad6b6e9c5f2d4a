import { parseDocument } from 'yaml';
import { attempt } from '../../../base/errors.js';
import { isRecord } from '../../../base/json.js';

const OPENING = /^\s*---[ \t]*\n/;
const CLOSING = /^(?:---|\.\.\.)[ \t]*(?:\n|$)/m;
const ENTRY = /^([\w-]+)[ \t]*:([^]*)$/;

/** A Markdown file's fields, by their names in lower case, and its body. Throws if the front matter does not end. */
export function splitFrontMatter(written: string): { fields: Record<string, unknown>; body: string } {
  const text = written.replace(/\r\n?/g, '\n');
  const opening = OPENING.exec(text);
  if (!opening) return { fields: {}, body: text.trim() };
  const rest = text.slice(opening[0].length);
  const closing = CLOSING.exec(rest);
  if (!closing) throw new Error('Its front matter has no closing "---".');
  const yaml = rest.slice(0, closing.index);
  // Hosts take `description: Use when: …` and `argument-hint: [a] [b]`, which YAML does not.
  const entries =
    entriesOf(yaml) ?? yaml.split(/^(?=[\w-]+[ \t]*:)/m).flatMap((it) => entriesOf(it) ?? asText(it));
  return {
    fields: Object.fromEntries(
      entries.map(([key, value]) => [key.toLowerCase().replaceAll('_', '-'), value]),
    ),
    body: rest.slice(closing.index + closing[0].length).trim(),
  };
}

/** Each scalar stays text, so that a skill may be called `1.10`. */
function entriesOf(yaml: string): [string, unknown][] | undefined {
  const document = parseDocument(yaml, { schema: 'failsafe', logLevel: 'error' });
  const value: unknown = document.errors.length === 0 && attempt((): unknown => document.toJS());
  return isRecord(value) ? Object.entries(value) : undefined;
}

function asText(entry: string): [string, unknown][] {
  const [, key, value = ''] = ENTRY.exec(entry) ?? [];
  return key ? [[key, value.trim().replace(/^(["'])([^]*)\1$/, '$2')]] : [];
}
