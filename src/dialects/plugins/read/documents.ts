import { basename, join, posix } from 'node:path';
import { byCodeUnit } from '../../../base/collections.js';
import { messageOf, PillionError } from '../../../base/errors.js';
import { formatBytes } from '../../../base/limits.js';
import { shorten } from '../../../base/shorten.js';
import { namesIn, tryStat } from '../../../storage/paths.js';
import { insertsOf } from '../documents/template.js';
import { pluginLimits, type Document } from '../parts.js';
import { splitFrontMatter } from './front-matter.js';
import { isDocument, skillFileIn } from './layout.js';
import type { Reading } from './reading.js';

const DEEPEST_FOLDER = 4;

type Kind = Document['kind'];
/** With the name that its place gives it. */
type Found = { readonly path: string; readonly name: string };

/** A file that cannot be read costs only itself. */
export async function readDocuments(
  reading: Reading,
  prefix: string,
  places: Readonly<Record<Kind, readonly string[]>>,
): Promise<void> {
  const { folder } = reading.source;
  let [count, bytes] = [0, 0];
  for (const kind of ['skills', 'commands', 'agents'] as const) {
    const paths = new Set<string>();
    const ids = new Set<string>();
    for (const place of places[kind]) {
      if (!(await tryStat(join(folder, place)))) reading.skip(join(folder, place), 'Nothing is there.');
      for await (const found of walk(folder, place, kind)) {
        if (paths.has(found.path)) continue;
        paths.add(found.path);
        if (++count > pluginLimits.documents || bytes > pluginLimits.documentsBytes) throw tooMany(reading);
        const file = join(folder, found.path);
        try {
          const { text } = await reading.file(found.path);
          bytes += text.length;
          if (text.trim() === '') throw new Error('The file is empty.');
          const { fields, body } = splitFrontMatter(text);
          const document = documentOf(kind, prefix, found, fields, body);
          if (ids.has(document.id)) throw new Error(`Another is called "${document.id}" too.`);
          ids.add(document.id);
          reading.documents.push(document);
          if (fields.hooks) reading.skip(file, 'The hooks in its front matter are not run.');
        } catch (thrown) {
          reading.skipped.push(
            thrown instanceof PillionError ? thrown.message : `${file}: ${messageOf(thrown)}`,
          );
        }
      }
    }
  }
}

async function* walk(root: string, path: string, kind: Kind, trail: string[] = []): AsyncGenerator<Found> {
  const full = join(root, path);
  if (!(await tryStat(full))?.isDirectory()) {
    const name = [...trail.slice(0, -1), basename(path).replace(/\.md$/i, '')].join(':');
    const isListed = trail.length === 0;
    if (isDocument(basename(path)) && (kind !== 'skills' || isListed)) yield { path, name };
    return;
  }
  const skill = kind !== 'agents' && (await skillFileIn(full));
  if (skill) return yield { path: posix.join(path, skill), name: basename(full) };
  if (trail.length >= DEEPEST_FOLDER) return;
  for (const name of (await namesIn(full)).sort(byCodeUnit))
    if (!/^(?:\.|node_modules$)/.test(name))
      yield* walk(root, posix.join(path, name), kind, [...trail, name]);
}

function documentOf(
  kind: Kind,
  prefix: string,
  { path, name: placed }: Found,
  fields: Record<string, unknown>,
  body: string,
): Document {
  const text = (key: string) => (typeof fields[key] === 'string' && fields[key].trim()) || undefined;
  const flag = (key: string) => text(key) && /^(?:true|yes|on|1)$/i.test(text(key)!);
  const list = (key: string) =>
    Array.isArray(fields[key])
      ? fields[key].filter((it) => typeof it === 'string')
      : text(key)?.match(/(?:\([^()]*\)|[^\s,])+/g);
  const written = (kind === 'commands' ? undefined : text('name')) ?? placed;
  const name = written
    .replace(/[\s\p{C}]+/gu, '-')
    .replace(prefix && written.startsWith(prefix) ? prefix : '', '');
  const firstLine = /^(?:#+\s*)?(\S.*)/m.exec(body)?.[1] ?? '';
  return {
    kind,
    id:
      kind === 'commands'
        ? (prefix + name).replace(/[^\w:-]/g, '-').replace(/^(?![a-z])/i, 'x')
        : prefix + name,
    name,
    path,
    description: text('description') ?? shorten(firstLine, 200),
    argumentHint:
      text('argument-hint') ??
      list('argument-hint')
        ?.map((it) => `[${it}]`)
        .join(' '),
    argumentNames: list('arguments') ?? [],
    tools: list(kind === 'agents' ? 'tools' : 'allowed-tools') ?? undefined,
    model: text('model'),
    modelInvocable: flag('disable-model-invocation') !== true,
    userInvocable: flag('user-invocable') !== false,
    inserts: kind === 'agents' ? [] : insertsOf(body),
  };
}

function tooMany({ id: extension }: Reading): PillionError {
  const { documents, documentsBytes } = pluginLimits;
  return new PillionError('LIMIT_EXCEEDED', {
    extension,
    message: `"${extension}" has over ${documents} skills, commands and agents, or over ${formatBytes(documentsBytes)} of them.`,
    hint: 'Split it into several plugins.',
  });
}
