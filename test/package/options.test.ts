import { Command } from 'commander';
import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { createCatalog } from '../../src/entries/catalog.js';
import * as contract from '../../src/entries/contract.js';
import * as pillion from '../../src/entries/index.js';
import { inspect, inspectTrace, record } from '../../src/entries/inspect.js';
import { createReviewBridge, findWorkspaceRoot, openRun } from '../../src/entries/productize.js';
import { defineTool } from '../../src/sdk/kinds/tools.js';
import { checkReloads, replayTrace, startTestHost } from '../../src/entries/testing.js';
import { createUiStore } from '../../src/entries/ui.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const any = z.unknown();
const operation = { input: any, output: any };

test('every public function refuses an option that it does not know, and suggests the nearest', async () => {
  const { host } = await startedHost([]);
  const catalog = createCatalog({ home: scratch() });
  const kind = (more) => contract.defineKind({ descriptor: any, ...more });
  const { workspace } = host;

  // Each gets the option on its right with a letter too many.
  const calls = [
    [(it) => pillion.createHost({ extensions: [], ...it }), 'timeouts'],
    [(it) => host.reload(it), 'force'],
    [(it) => contract.defineHookPoint({ payload: any, ...it }), 'guard'],
    [(it) => host.pin(it), 'scope'],
    [(it) => host.snapshot(it), 'usage'],
    [(it) => host.subscribe('*', () => {}, it), 'scope'],
    [(it) => host.ui.invoke('a', it), 'args'],
    [(it) => host.ui.submit('a', {}, it), 'scope'],
    [(it) => workspace.write('a', '', it), 'mode'],
    [(it) => workspace.create('a', '', it), 'mode'],
    [(it) => workspace.remove('a', it), 'signal'],
    [(it) => workspace.exclusive(() => {}, it), 'signal'],
    [(it) => workspace.checkpoint(it), 'label'],
    [(it) => workspace.checkpoints(it), 'scope'],
    [(it) => workspace.dropCheckpoints(it), 'scope'],
    [(it) => workspace.beginRun(it), 'scope'],
    [(it) => workspace.rewind('a', it), 'dryRun'],
    [(it) => pillion.authenticateProvider(host, 'a', {}, it), 'signal'],
    [(it) => pillion.discoverProviders(host, it), 'apiKeyOf'],
    [(it) => pillion.notifyModelSelected(host, 'a/b', it), 'defaultProvider'],
    [(it) => pillion.callGatewayMethod(host, 'a', {}, it), 'client'],
    [(it) => pillion.createHttpHandler(host, it), 'authenticate'],
    [(it) => pillion.mountCliCommands(host, new Command(), it), 'onExit'],
    [(it) => pillion.runCommand(host, '/a', {}, it), 'scope'],
    [(it) => pillion.implementService(contract.callbackService, {}, it), 'duringShutdown'],
    [(it) => contract.defineService({ name: 'a', methods: {}, ...it }), 'capability'],
    [(it) => contract.defineService({ name: 'a', methods: { b: it } }), 'readOnly'],
    [(it) => contract.defineToolPoint({ payload: any, tool: it }), 'apply'],
    [defineTool, 'readOnly'],
    [kind, 'authorize'],
    [(it) => kind({ conflicts: it }), 'exclusive'],
    [(it) => kind({ lifecycle: it }), 'input'],
    [(it) => kind({ operations: { run: { ...operation, ...it } } }), 'streams'],
    [(it) => kind({ callbacks: { told: it } }), 'inOrder'],
    [createCatalog, 'policy'],
    [(it) => createCatalog({ policy: it }), 'deny'],
    [(it) => catalog.prepareInstall('.', it), 'link'],
    [(it) => catalog.prepareUpdate('a', it), 'ref'],
    [(it) => inspect(host, it), 'readOnly'],
    [(it) => record(host, it), 'payloads'],
    [(it) => inspectTrace('a', it), 'port'],
    [(it) => openRun({ extensions: [], ...it }), 'runsFolder'],
    [createReviewBridge, 'builtIn'],
    [createReviewBridge, 'timeouts'],
    [(it) => createReviewBridge({}).fetchReviews({ provider: 'a' }, it), 'signal'],
    [(it) => findWorkspaceRoot('.', it), 'compozyHome'],
    [(it) => startTestHost({ extensions: [], ...it }), 'hooks'],
    [(it) => startTestHost({ extensions: [{ name: 'a', ...it }] }), 'intercept'],
    [checkReloads, 'invariants'],
    [(it) => replayTrace('a', it), 'machines'],
    [(it) => replayTrace('a', { machines: it }), 'sidecar'],
  ] as const;
  for (const [call, option] of calls) {
    await expect.soft((async () => call({ [`${option}x`]: {} }))(), String(call)).rejects.toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringMatching(`${option}x.*Did you mean "${option}"`),
    });
  }
  expect(() => createUiStore({ refetchx: {} })).toThrow(/no option "refetchx".* refetch,/);
});

test("so do the methods of an extension's ctx", async () => {
  const calls = [
    "ui.confirm('a', { secretx: true })",
    "ui.input('a', { secretx: true })",
    "ui.select('a', ['b'], { titlex: 'c' })",
    "ui.multiselect('a', ['b'], { defaultx: [] })",
    "workspace.write('a', '', { modex: 1 })",
    "workspace.create('a', '', { modex: 1 })",
  ];
  const members = `tools: { run: { run: ({ call }, ctx) => eval('ctx.' + call) } }`;
  const { host } = await startedHost([sdkExtension('a', members, { top: { contributes: { tools: '*' } } })]);
  for (const call of calls)
    await expect(host.invoke('tools', 'run', { call })).rejects.toThrow(
      /no option "(\w+)x". Did you mean "\1"/,
    );
});
