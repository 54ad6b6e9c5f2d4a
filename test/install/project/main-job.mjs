// main-job <project> <address of an MCP server>: what every runtime must be able to do. It prints what ran the sidecars.
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createHost } from 'pillion';

async function main(project, url) {
  const root = mkdtempSync(join(project, 'job '));
  const extensions = ['counter', 'guard', 'bouncer', 'kit'].map((name) => {
    cpSync(join(project, name), join(root, name), { recursive: true });
    return { path: join(root, name), required: true };
  });
  const host = createHost({
    extensions: [...extensions, { id: 'far', mcp: { url }, required: true }],
    tools: Object.fromEntries(['bash', 'rm'].map((name) => [name, { description: name, run: () => 'done' }])),
    home: join(root, 'home'),
    workspaceRoot: root,
    watch: true,
    // The relay needs it under Wine.
    inheritEnv: ['NODE_OPTIONS'],
  });
  const pids = new Set();
  host.events$.subscribe(({ pid }) => pid && pids.add(pid));
  const next = (type, test) =>
    new Promise((resolve) => host.events$.subscribe((it) => it.type === type && test(it) && resolve(it)));
  const say = async () => (await host.intercept('input.receive', { text: 'hi' })).payload.text;
  const edit = async (file, from, to) => {
    const reloaded = next('reload.finished', ({ report }) => report.status !== 'unchanged');
    writeFileSync(join(root, file), readFileSync(join(root, file), 'utf8').replace(from, to));
    return (await reloaded).report.status;
  };

  await host.start();
  assert.equal(await say(), '1');
  await callTools(host);

  const checkpoint = await host.workspace.checkpoint();
  await host.workspace.write('note.txt', await say());
  await host.workspace.rewind(checkpoint);
  assert.equal(existsSync(join(root, 'note.txt')), false);
  assert.equal(await say(), '2');

  assert.equal(await edit('counter/index.mjs', '`${count}`', '`#${count}`'), 'committed');
  assert.equal(await say(), '#3');
  const restarted = next(
    'sidecar.state',
    ({ extension, state }) => extension === 'counter' && state === 'ready',
  );
  process.kill(host.snapshot().extensions.find(({ id }) => id === 'counter').pid, 'SIGKILL');
  await restarted;
  assert.equal(await edit('kit/no-push.mjs', 'if (', 'if (('), 'rolled-back');
  assert.equal(await say(), '#4');

  let runtime = '';
  for await (const { text } of host.stream('plugin/counter/own/runtime', { messages: [] }))
    runtime += text ?? '';
  await host.stop();
  assert.ok(pids.size >= 6);
  for (const pid of pids) assert.throws(() => process.kill(pid, 0));
  console.log(runtime);
}

async function callTools(host) {
  const call = async (name, args) => JSON.stringify(await host.invoke('tools', name, args).catch(String));
  assert.match(await call('bash', { command: 'ls' }), /done/);
  assert.match(await call('bash', { command: 'rm -rf x' }), /delete files for good/);
  assert.match(await call('bash', { command: 'git push' }), /Not today/);
  assert.match(await call('rm', {}), /bouncer/);
  assert.match(await call('far__where', { region: 'north' }), /"text":"north"/);
}

void main(...process.argv.slice(2));
