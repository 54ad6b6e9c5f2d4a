import { parseDocument, stringify, type Document } from 'yaml';
import * as z from 'zod/mini';
import { formatBytes, KiB } from '../../../protocol/limits.js';
import { decode } from '../../../protocol/validate.js';
import type { NewTask, Task } from './operations.js';

const FRONT_MATTER = /^\uFEFF?---[ \t]*\r?\n(?<yaml>(?:[^\n]*\n)*?)---[ \t]*(?:\r?\n|$)/;
/** Parsing holds up the host. */
const FRONT_MATTER_LENGTH = 64 * KiB;

export const twoDigits = (number: number) => String(number).padStart(2, '0');
export const taskFileName = (number: number) => `task_${twoDigits(number)}.md`;

/** 0 for a name that is not a task's. */
export function taskNumberOf(fileName: string): number {
  return Number(/^task_(\d{1,15})\.md$/.exec(fileName)?.[1] ?? 0);
}

export function formatTask(number: number, { title, body, frontmatter }: NewTask): string {
  const { status, type, complexity, dependencies } = frontmatter;
  // Quoted wherever YAML 1.1 would see a number, a date or a "no", since the readers of these files differ.
  const yaml = stringify({ status, title, type, complexity, dependencies }, { lineWidth: 0, version: '1.1' });
  return `---\n${yaml}---\n\n# Task ${twoDigits(number)}: ${title}\n\n${body}\n`;
}

/** Undefined for a text that has none within the limit. With the `failsafe` schema, every scalar is the text that was written. */
export function splitFrontMatter(
  text: string,
  schema: 'core' | 'failsafe',
): { front: Document; rest: string } | undefined {
  const match = FRONT_MATTER.exec(text.slice(0, FRONT_MATTER_LENGTH));
  if (!match) return undefined;
  const front = parseDocument(match.groups?.['yaml'] ?? '', {
    schema,
    customTags: ['null'],
    uniqueKeys: false,
  });
  return { front, rest: text.slice(match[0].length) };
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
  const parts = splitFrontMatter(text, 'failsafe');
  if (!parts)
    throw fault(
      `it does not begin with front matter, of at most ${formatBytes(FRONT_MATTER_LENGTH)}, between two "---" lines`,
    );
  const [error] = parts.front.errors;
  if (error) throw fault(`its front matter is not YAML: ${error.message.split(':\n')[0]}`);
  const checked = decode(fields, parts.front.toJS() ?? {}, 'front matter');
  if (checked.problem !== undefined) throw fault(checked.problem);

  const { status, title, type, complexity } = checked.value;
  const dependencies = checked.value.dependencies?.flatMap((name) => name || []) ?? [];
  const body = parts.rest.replace(/^[\r\n]+/, '');
  return {
    ...place,
    status,
    ...(title && { title }),
    ...(type && { type }),
    ...(complexity && { complexity }),
    ...(dependencies.length > 0 && { dependencies }),
    ...(body && { body }),
  };
}
