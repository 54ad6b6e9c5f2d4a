import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { errorCodes } from '../../src/base/errors.js';

const repository = join(import.meta.dirname, '../..');
const read = (path: string) => readFileSync(join(repository, path), 'utf8');
const REPAIR = 'If that is meant, run `npm run surface`';

/** Read without running the entry point: some start a sidecar, or change how modules load. */
async function valuesOf(file: string) {
  const { metafile } = await build({
    entryPoints: [join(repository, file)],
    write: false,
    metafile: true,
    format: 'esm',
    logLevel: 'error',
  });
  return Object.values(metafile.outputs)[0].exports;
}

function declaredNamesOf(file: string) {
  const declarations = read(file);
  expect(declarations, 'An entry point exports by name.').not.toMatch(/^export (type )?\* from/m);
  return [
    ...declarations.matchAll(/^export (?:type )?\{([^}]*)\}/gm),
    ...declarations.matchAll(/^export (?:declare |abstract )*(?:\w+|(?:type )?\* as) (\w+)/gm),
  ].flatMap(([, names]) => names.split(',').flatMap((name) => /\w+(?=\s*$)/.exec(name) ?? []));
}

test('each entry point exports the values and types that are pinned', async () => {
  const lines = [];
  for (const [path, target] of Object.entries<Record<string, string>>(
    JSON.parse(read('package.json')).exports,
  )) {
    const file = target.default ?? target;
    const values = file.endsWith('.js') ? await valuesOf(file) : [];
    const declared = file.startsWith('./dist/entries/') ? declaredNamesOf(target.types) : [];
    const types = declared.filter((name) => !values.includes(name));
    expect(
      values.filter((name) => !declared.includes(name)),
      `${path} has values without types.`,
    ).toEqual([]);
    lines.push(
      `pillion${path.slice(1)}`,
      ...values.toSorted().map((name) => `  ${name}`),
      ...types.toSorted().map((name) => `  type ${name}`),
      '',
    );
  }
  await expect(lines.join('\n'), `The exports have changed. ${REPAIR}`).toMatchFileSnapshot('exports.txt');
});

test('the error codes are those that are pinned', async () => {
  await expect(
    `${Object.keys(errorCodes).toSorted().join('\n')}\n`,
    `The error codes have changed. ${REPAIR}`,
  ).toMatchFileSnapshot('error-codes.txt');
});
