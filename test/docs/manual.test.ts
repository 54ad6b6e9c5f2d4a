import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { errorCodes } from '../../src/protocol/errors.js';
import { scratch } from '../support/extensions.js';

const run = promisify(execFile);
const repository = resolve(import.meta.dirname, '../..');
const read = (page: string) => readFileSync(join(repository, page), 'utf8');
const blocksOf = (page: string) =>
  [...read(page).matchAll(/^```(\w+) ?(.*)\n([^]*?)^```$/gm)].map(([, language, file, code]) => ({
    language,
    file,
    code,
  }));

test("the README's host and extension run as they stand", async () => {
  const folder = scratch();
  for (const { file, code } of blocksOf('README.md').filter((block) => block.file)) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), code);
  }
  const { stdout } = await run(process.execPath, ['host.mjs'], { cwd: folder });
  expect(stdout).toBe('guard says: not that\n');
});

test('the examples for hosts compile against the built package', async () => {
  const folder = scratch();
  for (const name of ['zod', '@types'])
    symlinkSync(join(repository, 'node_modules', name), join(folder, 'node_modules', name), 'junction');
  const examples = ['docs/embedding.md', 'docs/productize-host.md']
    .flatMap(blocksOf)
    .filter(({ language }) => language === 'ts');
  const files = examples.map(({ code }, index) => {
    const given = code.includes('createHost') ? '' : "declare const host: import('pillion').Host;\n";
    writeFileSync(join(folder, `${index}.mts`), `${given}${code}export {};\n`);
    return `${index}.mts`;
  });
  const tsc = join(repository, 'node_modules/typescript/bin/tsc');
  const flags = '--noEmit --strict --skipLibCheck --module nodenext --target es2022 --types node'.split(' ');
  const { stdout } = await run(process.execPath, [tsc, ...flags, ...files], { cwd: folder }).catch(
    (failure) => failure,
  );
  expect(files.length).toBeGreaterThan(5);
  expect(stdout).toBe('');
});

test('the errors page has every code, with its meaning', () => {
  const rows = [...read('docs/errors.md').matchAll(/^\| `([A-Z_]+)` +\| (.*?) +\|$/gm)];
  expect(Object.fromEntries(rows.map(([, code, meaning]) => [code, meaning]))).toEqual(errorCodes);
});

test('every link within the manual leads to a file, and to a heading that it has', () => {
  const pages = [
    'README.md',
    ...readdirSync(join(repository, 'docs'))
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ];
  const anchorsOf = (page: string) =>
    [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```[^]*?^```$/gm, '')
        .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
    ].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(repository, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});
