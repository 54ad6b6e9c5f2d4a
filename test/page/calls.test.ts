import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { inspectTrace } from '../../src/entries/inspect.js';
import { startTestHost } from '../../src/entries/testing.js';
import { sleepers } from '../on-demand/sleepers.js';
import { folderWith, on } from '../plugins/plugin.js';
import {
  button,
  eventually,
  inspectInBrowser,
  isSkipped,
  openPage,
  openPanel,
  region,
  textOf,
} from './browser.js';

const TIME = /[\d.]+ m?s/g;

test.skipIf(isSkipped)('a tool call is a waterfall of all who had a part, and is found by each', async () => {
  const server = JSON.stringify(join(import.meta.dirname, '../mcp/plain-server.mjs'));
  const kit = folderWith({
    'hooks/hooks.json': { hooks: { PostToolUse: on(undefined, 'true') } },
    'server.mjs': `import { serve } from ${server}; serve({ read: () => 'text' });`,
    '.mcp.json': { mcpServers: { fs: { command: 'node', args: ['${CLAUDE_PLUGIN_ROOT}/server.mjs'] } } },
  });
  const refuse = (call) =>
    call.arguments.includes('/etc') ? { decision: 'block', reason: 'Not there.' } : undefined;
  const rewrite = (call) => ({
    decision: 'replace',
    patch: { arguments: call.arguments.replace('old', 'new') },
  });
  const host = await startTestHost({
    extensions: [
      { name: 'guard', intercept: { 'tool.before': refuse } },
      { name: 'rewriter', intercept: { 'tool.before': rewrite } },
      kit.path,
    ] as never,
  });
  onTestFinished(() => host.stop());
  const { page } = await inspectInBrowser(host, { payloads: true });
  const filler = 'lorem ipsum '.repeat(170);
  await host.invoke('tools', 'fs__read', { note: `${filler}old ${filler}` }, { scope: 'alice' });
  await host.invoke('tools', 'fs__read', { path: '/etc' }, { scope: 'bob' }).catch(() => {});

  await eventually(() => textOf(page.getByRole('list', { name: 'kit', exact: true }))).toMatch(
    /^kit@\d+ ready no process.* plugin kit\.fs@\d+ ready pid .* MCP$/,
  );

  await openPanel(page, 'Calls');
  const [calls, waterfall] = [page.getByRole('listbox').getByRole('option'), region(page, 'Waterfall')];
  await eventually(() => textOf(waterfall)).toMatch(
    /^fs__read blocked .* scope bob · record \d+ Blocked by guard Not there\. tool/,
  );

  await page.getByLabel('Scope').selectOption('alice');
  await button(page, 'Expand the panel').click();
  const steps = async () =>
    (await waterfall.locator('.step').allInnerTexts()).map((it) =>
      it.replace(TIME, '').replace(/\s+/g, ' ').trim(),
    );
  await eventually(steps).toEqual([
    'tool.before',
    'guard continue',
    expect.stringMatching(/^rewriter replace − arguments\.note: ….{60,80}… \+ arguments\.note: ….{60,80}…$/),
    'tool.before second round',
    'guard continue',
    'Run by kit.fs MCP',
    'tool.after',
    'kit plugin hook continue',
  ]);
  expect(await waterfall.locator('mark').allInnerTexts()).toEqual(['old', 'new']);
  const lefts = await waterfall
    .locator('.meter span')
    .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().left));
  expect(lefts).toEqual(lefts.toSorted((a, b) => a - b));
  expect(lefts.at(-1)).toBeGreaterThan(lefts[0]!);

  await page.getByLabel('Scope').selectOption('');
  await eventually(() => calls.count()).toBe(2);
  await page.getByLabel('Extension').selectOption('rewriter');
  await eventually(() => textOf(calls)).toMatch(/^fs__read changed \S+ alice \S+ m?s$/);
  await page.getByLabel('Extension').selectOption('');
  await page.getByLabel('Outcome').selectOption('Blocked');
  await openPanel(page, 'Logs');
  await openPanel(page, 'Calls');
  await eventually(() => textOf(calls)).toMatch(/^fs__read blocked \S+ bob \S+ m?s$/);
});

test.skipIf(isSkipped)(
  'a sleeper is told by words, and its wake and its queue are in the waterfall',
  async () => {
    const tools = { index: { description: 'Indexes.', input: { type: 'object' }, run: () => 'done' } };
    const { host } = await sleepers({ name: 'indexer', tools }).startAsleep({
      limits: { concurrentCalls: 1 },
    });
    const { page } = await inspectInBrowser(host);
    await eventually(() => textOf(region(page, 'Active'))).toMatch(/indexer@\d+ asleep no process on demand/);
    expect(await page.locator('.lanes .span.asleep').count()).toBe(1);

    await Promise.all([1, 2].map(() => host.invoke('tools', 'index', {})));
    await openPanel(page, 'Calls');
    await eventually(() => page.getByRole('listbox').getByRole('option').count()).toBe(2);
    expect(await textOf(region(page, 'Waterfall'))).toMatch(
      /Waking indexer .*Run by indexer on demand .*Queue of indexer/,
    );
  },
);

test.skipIf(isSkipped)('a trace of the first release shows its calls', async () => {
  const viewer = await inspectTrace('test/released/fixture/trace.ndjson');
  onTestFinished(() => viewer.close());
  const page = await openPage(viewer.url);
  await openPanel(page, 'Calls');
  await page.getByLabel('Extension').selectOption('linked');
  await eventually(() => textOf(region(page, 'Waterfall'))).toMatch(/^linked completed invoke tools/);
  expect(await textOf(page.getByRole('alert'))).toBe('');
});
