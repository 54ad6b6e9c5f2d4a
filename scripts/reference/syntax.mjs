// Reads declarations from the source's text, so that nothing is exported or kept at run time for the reference's sake.
// A file is named without `.ts`, and from src/ unless it is in visualize/.
import { readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { parseSync } from 'rolldown/utils';
import { repository } from './sources.mjs';

const parsed = new Map();

export function sourceFile(name) {
  const path =
    (/^(?:src|visualize)\//.test(name) ? '' : 'src/') + name + (name.endsWith('.tsx') ? '' : '.ts');
  if (!parsed.has(path)) {
    const text = readFileSync(join(repository, path), 'utf8');
    const { program, comments } = parseSync(path, text);
    parsed.set(path, { path, text, program, comments });
  }
  return parsed.get(path);
}

/** The top-level constant or type of this name, followed through imports. */
export function declarationOf(file, name) {
  for (const statement of file.program.body) {
    const declared = statement.declaration ?? statement;
    const node = (declared.declarations ?? [declared]).find(({ id }) => id?.name === name);
    if (node) return { file, node, statement };
    const imported = statement.specifiers?.find(({ local }) => local.name === name)?.imported;
    if (imported && statement.source.value.startsWith('.')) {
      const path = posix.join(file.path, '..', statement.source.value.replace(/\.js$/, ''));
      return declarationOf(sourceFile(path), imported.name);
    }
  }
  return undefined;
}

/** The doc comment right above a node, on one line. */
export function commentAbove({ text, comments }, node) {
  const comment = comments.findLast(({ end }) => end <= node.start);
  if (!comment?.value.startsWith('*') || text.slice(comment.end, node.start).trim()) return '';
  return comment.value
    .slice(1)
    .replace(/\s*\n\s*\*?\s*/g, ' ')
    .trim();
}

/** Every node within this one, and itself. */
export function* nodesIn(node) {
  if (node === null || typeof node !== 'object') return;
  if (node.type) yield node;
  for (const child of Object.values(node)) yield* nodesIn(child);
}
