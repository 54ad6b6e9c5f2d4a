import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { generatedFiles } from '../../scripts/reference/pages.mjs';
import { pages, read, repository } from './pages.js';

test('the reference and the JSON Schema are what the schemas say', async () => {
  const files = await generatedFiles();
  const paths = new Set([
    ...Object.keys(files),
    ...pages.filter((page) => page.startsWith('docs/reference/')),
  ]);
  const stale = [...paths].filter(
    (path) => !existsSync(join(repository, path)) || read(path) !== files[path],
  );
  expect(stale, 'Out of date. Run `npm run reference`.').toEqual([]);
});
