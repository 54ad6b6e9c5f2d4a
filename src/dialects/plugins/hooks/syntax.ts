import { existsSync } from 'node:fs';
import { extname, join } from 'node:path';
import { PillionError } from '../../../base/errors.js';
import { findNode } from '../../../manifest/node-runtime.js';
import type { Link } from '../../../ports/connector.js';
import { pluginLimits, scriptsOf, type Parts } from '../parts.js';
import { environmentOf, outputOf } from './actions.js';
import type { Scripts } from './scripts.js';

const node = ['node', '--check'];
/** Each parses a file, and runs none of it. */
const PARSERS: Readonly<Record<string, readonly string[]>> = {
  '.js': node,
  '.mjs': node,
  '.cjs': node,
  '.sh': ['bash', '-n'],
  '.py': ['python3', '-I', '-c', 'import sys; compile(open(sys.argv[1], "rb").read(), sys.argv[1], "exec")'],
};

/**
 * Throws if an edit has broken a script, so that the reload is rolled back. A file that did not parse before is no
 * evidence: it may be a template, or for another interpreter.
 */
export async function checkEdits(link: Link, before: Scripts, now: Scripts, signal: AbortSignal) {
  const { id: extension, folder, details } = link.extension;
  const broken = (path: string, what: string) =>
    new PillionError('EXTENSION_ERROR', {
      extension,
      message: `The script ${join(folder, path)} ${what}`,
      hint: 'Fix it, then reload. Until then, its hooks run as they were.',
    });
  const named = (details as Parts).hooks.flatMap(scriptsOf);
  const lost = named.find((path) => before.kept.has(path) && !existsSync(join(folder, path)));
  if (lost) throw broken(lost, 'is gone, but a hook still runs it.');

  const edited = [...now.kept].filter(
    ([path, { content }]) =>
      PARSERS[extname(path)] && before.kept.get(path)?.content.equals(content) === false,
  );
  const env = environmentOf(link, {}, {});
  for (const [path] of edited.slice(0, pluginLimits.scriptsParsed)) {
    const [command, ...args] = PARSERS[extname(path)]!;
    // Only Node will do: Bun passes over the flag, and runs the file.
    const parser = command === 'node' ? findNode(link, env) : { command: command!, env };
    if (!parser) continue;
    const parse = (root: string) =>
      outputOf(
        { ...parser, args: [...args, join(root, path)], cwd: root, ...before.needs },
        '',
        link,
        signal,
      ).catch(() => undefined);
    const output = await parse(folder);
    if (output?.code && (await parse(await before.root()))?.code === 0)
      throw broken(path, 'no longer parses.');
  }
}
