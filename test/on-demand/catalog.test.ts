import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { run } from '../mcp/projects.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const says = (word) => `tools: { say: { run: () => '${word}' } }`;

test('an installed sleeper counts as running, and a pin wakes its own copy after an update', async () => {
  const kit = sdkExtension('kit', says('old'), { top: { contributes: { tools: ['say'] } } });
  const home = join(scratch(), 'home');
  const catalog = createCatalog({ name: 'test', home, activation: 'on-demand' });
  const install = async () => (await catalog.prepareInstall(kit.path)).commit();
  await install();
  await (await startedHost([], { home, catalog })).host.stop();

  const { host, status } = await startedHost([], { home, catalog });
  expect(status('kit')).toMatchObject({ state: 'loaded', phase: 'asleep' });
  expect((await catalog.discover()).records).toMatchObject([{ id: 'kit', state: 'running' }]);
  const turn = host.pin();
  kit.edit(says('new'));
  await install();
  expect(await host.reload()).toMatchObject({ status: 'committed', started: ['kit'] });
  expect([await run(turn, 'say'), await run(host, 'say')]).toEqual(['old', 'new']);
});
