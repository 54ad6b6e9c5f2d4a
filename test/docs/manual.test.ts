import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { pages, read, repository } from './pages.js';

test('the README leads to every page of the guide, and to the index of the reference', () => {
  const linked = [...pages.filter((page) => dirname(page) === 'docs/guide'), 'docs/reference/README.md'];
  expect(linked.filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});

test('the architecture page has a row for each folder of the source, and names no file that is gone', () => {
  const page = read('docs/reference/architecture.md');
  const rows = [...page.matchAll(/^\| `src\/(\w+)`/gm)].map(([, folder]) => folder);
  expect(new Set(rows)).toEqual(new Set(readdirSync(join(repository, 'src'))));
  const paths = [...page.matchAll(/`((?:src|visualize|test)\/[^`]+)`/g)].map(([, path]) => path);
  expect(paths.filter((path) => !existsSync(join(repository, path)))).toEqual([]);
});

test('every link within the manual leads to a file, and to a heading that it has', () => {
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
