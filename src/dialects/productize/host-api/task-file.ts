import { isMap, parseDocument, stringify, type Document } from 'yaml';
import * as z from 'zod/mini';
import { isRecord } from '../../../base/json.js';
import { formatBytes, KiB } from '../../../base/limits.js';
import { nearest } from '../../../base/suggest.js';
import { decode } from '../../../base/validate.js';
import { COMPLEXITIES, STATUSES } from './checks.js';
import { withLineEnds } from './line-ends.js';
import type { NewTask, Task } from './operations.js';

const FRONT_MATTER = /^(?<lead>\s*)---[^\S\r\n]*(?=[\r\n])(?<yaml>[^]*?[\r\n])---[^\S\r\n]*(?:\r\n?|\n|$)/;
/** Parsing holds up the host. */
const FRONT_MATTER_LENGTH = 64 * KiB;

export const twoDigits = (number: number) => String(number).padStart(2, '0');
export const taskFileName = (number: number) => `task_${twoDigits(number)}.md`;

/** 0 for a name that is not a task's. People also write `Task-2.md`. */
export function taskNumberOf(fileName: string): number {
  return Number(/^task[-_ ]?(\d{1,15})\.md$/i.exec(fileName)?.[1] ?? 0);
}

export function formatTask(number: number, { title, body, frontmatter }: NewTask): string {
  const { status, type, complexity, dependencies } = frontmatter;
  // Quoted wherever YAML 1.1 would see a number, a date or a "no", since the readers of these files differ.
  const yaml = stringify({ status, title, type, complexity, dependencies }, { lineWidth: 0, version: '1.1' });
  return `---\n${yaml}---\n\n# Task ${twoDigits(number)}: ${title}\n\n${body}\n`;
}

/** Undefined for a text that has none within the limit. Every scalar is the text that was written, so that none changes when it is written back. */
export function splitFrontMatter(text: string): { lead: string; front: Document; rest: string } | undefined {
  const match = FRONT_MATTER.exec(text.slice(0, FRONT_MATTER_LENGTH));
  if (!match) return undefined;
  const { lead = '', yaml = '' } = match.groups ?? {};
  // Without the first line break, so that line 1 follows the dashes.
  const front = parseDocument(withLineEnds(yaml, '\n').slice(1), {
    schema: 'failsafe',
    customTags: ['null'],
    uniqueKeys: false,
  });
  return { lead, front, rest: text.slice(match[0].length) };
}

const scalar = z.nullish(z.string().check(z.trim()));
const fields = z.object({
  status: z.string().check(z.trim(), z.minLength(1, 'Must not be empty.')),
  title: scalar,
  type: scalar,
  complexity: scalar,
  dependencies: z.nullish(z.array(scalar)),
});

/** Throws an error that names the file and what is wrong with it. */
export function parseTask(place: Pick<Task, 'workflow' | 'number' | 'path'>, text: string): Task {
  const fault = (what: string) => new Error(`${place.path}: ${what}`);
  if (text.trim() === '') throw fault('it is empty');
  const parts = splitFrontMatter(text);
  if (!parts)
    throw fault(
      `it does not begin with front matter, of at most ${formatBytes(FRONT_MATTER_LENGTH)}, between two "---" lines`,
    );
  const [error] = parts.front.errors;
  if (error) throw fault(`its front matter is not YAML: ${error.message.split(':\n')[0]}`);
  const checked = decode(fields, knownFields(parts.front, fault), 'front matter');
  if (checked.problem !== undefined) throw fault(checked.problem);

  const { status, title, type, complexity } = checked.value;
  const dependencies = checked.value.dependencies?.flatMap((name) => name || []) ?? [];
  const body = parts.rest.replace(/^\s*[\r\n]/, '');
  return {
    ...place,
    status: respelt(status, STATUSES),
    ...(title && { title }),
    ...(type && { type }),
    ...(complexity && { complexity: respelt(complexity, COMPLEXITIES) }),
    ...(dependencies.length > 0 && { dependencies }),
    ...(body && { body }),
  };
}

/** The fields of a task, in whatever letter case they were written. Others are the author's own. */
function knownFields(front: Document, fault: (what: string) => Error): unknown {
  const written: unknown = front.toJS() ?? {};
  if (!isMap(front.contents) || !isRecord(written)) return written;
  const found: Record<string, unknown> = {};
  const keys = front.contents.items.map(({ key }) => String(key));
  for (const key of keys) {
    const name = key.trim().toLowerCase();
    if (!Object.hasOwn(fields.shape, name)) continue;
    if (Object.hasOwn(found, name)) throw fault(`its front matter has "${name}" twice. Keep one`);
    found[name] = written[key];
  }
  // A task whose dependencies are passed over would run too early.
  const slip = 'dependencies' in found ? undefined : keys.find((key) => nearest(key, ['dependencies']));
  if (slip !== undefined) throw fault(`its front matter has "${slip}". Did you mean "dependencies"?`);
  return found;
}

/** `In Progress` is `in_progress`. A word that the format does not have stays as it is. */
function respelt(written: string, words: readonly string[]): string {
  const word = written.toLowerCase().replaceAll(/[\s-]+/g, '_');
  return words.includes(word) ? word : written;
}
