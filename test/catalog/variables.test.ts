import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testCatalog, writeFiles } from './catalogs.js';

test('a stored consent to all variables does not cover one that an update names', async () => {
  const { catalog, home, install, elsewhere } = testCatalog();
  const naming = (...names: string[]) =>
    writeFiles(elsewhere('a'), {
      'index.mjs': '',
      'reasonix-plugin.json': JSON.stringify({
        apiVersion: 'reasonix.io/plugin/v2',
        name: 'a',
        runtime: {
          command: process.execPath,
          env: Object.fromEntries(names.map((name) => [name, `\${${name}}`])),
        },
      }),
    });
  await install(naming('GH_TOKEN'));
  const path = join(home, 'catalog.json');
  const ledger = JSON.parse(readFileSync(path, 'utf8'));
  ledger.choices['installed/a'].grant.inherits = 'all';
  writeFileSync(path, JSON.stringify(ledger));
  expect((await catalog.discover()).records).toMatchObject([{ state: 'enabled' }]);

  naming('GH_TOKEN', 'AWS_SECRET_ACCESS_KEY');
  const pending = await catalog.prepareUpdate('a');
  await pending.discard();
  expect(pending.preview.growth).toEqual(['It now reads the variable "AWS_SECRET_ACCESS_KEY".']);
});
