import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

/** A debugger that attaches is told of every script that was compiled. Printing loads more, so it comes after. */
const LIST_SCRIPTS = `
const session = new (await import('node:inspector')).Session();
const urls = [];
session.connect();
session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
session.post('Debugger.enable');
session.disconnect();
console.log(urls.join('\\n'));`;

/** The files that a program has loaded by its end, and the source files that are bundled in those. */
function loadedBy(program: string) {
  const urls = execFileSync(process.execPath, ['--input-type=module', '-e', program + LIST_SCRIPTS], {
    cwd: resolve(import.meta.dirname, '../..'),
    encoding: 'utf8',
  }).split('\n');
  const files = urls.filter((url) => /^file:.*js$/.test(url));
  const inside = (url) =>
    readFileSync(fileURLToPath(url), 'utf8').match(/(?<=^\/\/ )\S+\/\S+\.m?[jt]s$/gm) ?? [];
  const modules = files.flatMap((url) => [url, ...inside(url)]);
  const libraries = modules.flatMap((path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []);
  return {
    files,
    builtIns: urls.filter((url) => url.startsWith('node:')),
    sources: modules.filter((path) => /^(src|visualize)\//.test(path)),
    libraries: [...new Set(libraries)].sort(),
  };
}

test('a new host has loaded the core, and no dialect, feature or library that it may never need', () => {
  const { files, builtIns, sources, libraries } = loadedBy(
    `(await import('pillion')).createHost({ extensions: [] });`,
  );
  expect(sources).toContain('src/host/create-host.ts');
  const crossSpawn = ['cross-spawn', 'isexe', 'path-key', 'shebang-command', 'shebang-regex', 'which'];
  const core = ['fastest-levenshtein', 'immer', 'rxjs', 'semver', 'tslib', 'xstate', 'zod'];
  expect(libraries).toEqual([...core, ...crossSpawn].sort());
  const isFront = (path) => /\/(dialects?|feature|lazy|limits)\.ts$/.test(path);
  const optional = sources.filter((path) => /^src\/(dialects|features|testing|cli)\/|^visualize/.test(path));
  expect(optional.filter((path) => !isFront(path))).toEqual([]);
  expect(builtIns).toContain('node:fs');
  expect(builtIns).not.toContain('node:http');
  expect(files.length).toBeLessThan(25);
});

test.each([
  ['sdk', ['fastest-levenshtein', 'zod']],
  ['contract', ['fastest-levenshtein', 'zod']],
  ['ui', ['immer']],
  ['machines', ['immer', 'xstate']],
])('pillion/%s loads no host, and only %j', (entry, needed) => {
  const { sources, libraries } = loadedBy(`await import('pillion/${entry}');`);
  expect(libraries).toEqual(needed);
  expect(sources.filter((path) => /^src\/(host|calls|reload|actors)\//.test(path))).toEqual([]);
});

test('pillion/catalog loads nothing that runs extensions', () => {
  const { sources, libraries } = loadedBy(`await import('pillion/catalog');`);
  expect(sources).toContain('src/catalog/catalog.ts');
  expect(libraries.filter((name) => /^(xstate|rxjs|vscode-jsonrpc|ajv|tar|chokidar)$/.test(name))).toEqual(
    [],
  );
});
