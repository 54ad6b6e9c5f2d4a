import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { puppet } from '../generations/puppet.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { rejection } from '../support/hosts.js';
import { codeOf, meddleOnce, place, treeOf } from './places.js';

test('no path leads out of the workspace, for any method', async () => {
  const { root, around, host, tree } = place({ 'sub/a': 'a' });
  const other = join(around, 'root-other');
  mkdirSync(join(other, 'deep'), { recursive: true });
  writeFileSync(join(other, 'file'), 'theirs');
  const links = {
    file: '../root-other/file',
    folder: other,
    deep: join(other, 'deep'),
    dangling: '../root-other/new',
    chain: 'dangling',
    climbing: 'deep/../new',
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));
  const { workspace } = host();
  const before = [tree(), treeOf(other)];

  const through = [
    '..',
    '../root-other/file',
    'sub/../../x',
    join(other, 'file'),
    'folder/file',
    'folder/x/y',
    'dangling/x',
  ];
  for (const path of [...through, ...Object.keys(links)]) {
    const { resolve, read, stat, list, write, create, remove } = workspace;
    const calls = [resolve(path), read(path), stat(path), list(path), write(path, 'x'), create(path, 'x')];
    const codes = await Promise.all(
      [...calls, ...(through.includes(path) ? [remove(path)] : [])].map(codeOf),
    );
    expect([path, ...new Set(codes)]).toEqual([path, 'OUTSIDE_WORKSPACE']);
  }
  expect([tree(), treeOf(other)]).toEqual(before);

  expect(await workspace.remove('file')).toBe(true);
  expect(treeOf(other)).toEqual(before[1]);
});

test('nor does a link that takes the place of a folder during a write', async () => {
  const { root, around, host } = place({ 'sub/a': 'a' });
  const { workspace } = host();
  const moved = join(around, 'moved');
  const before = treeOf(join(root, 'sub'));
  meddleOnce('mkdirSync', () => {
    renameSync(join(root, 'sub'), moved);
    symlinkSync(moved, join(root, 'sub'));
  });
  expect([await codeOf(workspace.write('sub/a', 'b')), treeOf(moved)]).toEqual(['OUTSIDE_WORKSPACE', before]);
});

test('links, absolute paths and dots work within it, also when its root is a link', async () => {
  const { root, around, host, text, tree } = place({ 'sub/a': 'a' });
  symlinkSync(root, join(around, 'alias'));
  symlinkSync('sub/a', join(root, 'link'));
  symlinkSync('sub/new', join(root, 'dangling'));
  const { workspace } = host({}, [], { workspaceRoot: join(around, 'alias') });
  for (const path of ['link', 'sub/../sub/./a', join(root, 'sub/a'), join(around, 'alias/link')])
    expect(await workspace.resolve(path)).toEqual({ path: 'sub/a', realPath: join(root, 'sub/a') });

  await workspace.write('link', 'b');
  await workspace.write('dangling', 'c');
  await workspace.write('..dots', 'd');
  expect([text('sub/a'), text('sub/new'), text('..dots'), tree().link]).toEqual(['b', 'c', 'd', '-> sub/a']);
  expect(await workspace.list()).toEqual([
    { name: '..dots', kind: 'file' },
    { name: 'dangling', kind: 'link' },
    { name: 'link', kind: 'link' },
    { name: 'sub', kind: 'folder' },
  ]);
});

test('a write keeps the mode, or takes the one given', async () => {
  const { root, host, tree } = place({ tool: 'old' });
  chmodSync(join(root, 'tool'), 0o777);
  const { workspace } = host();
  await workspace.write('tool', 'new');
  await workspace.create('a/b/secret', 'x', { mode: 0o600 });
  expect(tree()).toEqual({ tool: '777 new', a: 'folder', 'a/b': 'folder', 'a/b/secret': '600 x' });
  expect(await workspace.stat('tool')).toMatchObject({ path: 'tool', kind: 'file', size: 3, mode: 0o777 });
  expect([await workspace.stat('none'), await workspace.remove('none')]).toEqual([undefined, false]);
});

test('bad input gets its error, and changes nothing', async () => {
  const large = new Uint8Array(4 * 2 ** 20 + 1);
  const { root, host } = place({ 'sub/a': 'a', binary: Uint8Array.of(0xff), large });
  symlinkSync('circle', join(root, 'circle'));
  execFileSync('mkfifo', [join(root, 'pipe')]);
  const { workspace, all } = host();
  const { read, readText, list, write, create, remove } = workspace;
  const before = [await list(), await list('sub')];
  const cases = {
    FILE_NOT_FOUND: () => [read('none'), list('none')],
    FILE_EXISTS: () => [create('sub/a', ''), create('sub', '')],
    WRONG_FILE_KIND: () => [
      ...['sub', 'pipe', 'circle', 'sub/a/b'].flatMap((path) => [read(path), write(path, '')]),
      readText('binary'),
      list('sub/a'),
      remove('sub'),
      remove('.'),
    ],
    LIMIT_EXCEEDED: () => [read('large'), write('x', large)],
    INVALID_PARAMS: () => [read(''), write('a\0b', ''), write(undefined, ''), write('x', { a: 1 })],
    INVALID_OPTIONS: () => [write('x', '', { mode: 0o4755 }), remove('sub/a', { recursive: true })],
    WORKSPACE_FAILED: () => [write('x'.repeat(300), ''), write(`new/folder/${'x'.repeat(300)}`, '')],
  };
  for (const [code, calls] of Object.entries(cases)) {
    const codes = await Promise.all(calls().map(codeOf));
    expect(codes).toEqual(codes.map(() => code));
  }
  expect([await list(), await list('sub'), ...all('workspace.changed')]).toEqual(before);
});

test('a reader sees only whole files', async () => {
  const whole = ['a', 'b'].map((letter) => letter.repeat(200_000));
  const { workspace } = place({ file: whole[0] }).host();
  const writer = { isDone: false };
  const writes = Promise.all([1, 0, 1, 0, 1].map((at) => workspace.write('file', whole[at])));
  void writes.finally(() => (writer.isDone = true));
  while (!writer.isDone) expect(whole.includes(await workspace.readText('file'))).toBe(true);
  expect(await workspace.readText('file')).toBe(whole[1]);
});

test('exclusive work runs alone, and its files end with it', async () => {
  const { workspace } = place().host({ waitMs: 60_000 });
  const number = () =>
    workspace.exclusive(async (files) => {
      const next = (await files.list()).length + 1;
      await files.create(`task-${next}`, '');
      return next;
    });
  expect(await Promise.all([number(), number(), number()])).toEqual([1, 2, 3]);
  const kept = await workspace.exclusive((files) => files);
  expect(await codeOf(kept.write('late', ''))).toBe('INVALID_PARAMS');
});

test('work that waits for itself is told so', async () => {
  const { workspace } = place().host({ waitMs: 1 });
  const error = await rejection(workspace.exclusive(() => workspace.write('a', '')));
  expect(error).toMatchObject({ code: 'WORKSPACE_BUSY', hint: expect.stringContaining('exclusive()') });
  await workspace.write('a', '');
});

test('an extension reaches it through ctx.workspace, behind the capability and the audit log', async () => {
  const members = `intercept: { async 'input.receive'({ text }, ctx) {
    const answer = await (async ({ workspace }) => eval(text))(ctx).catch((error) => error.code);
    return { decision: 'replace', replacement: { text: JSON.stringify(answer ?? null) } };
  } }`;
  const runtime = { ...onInput, required: true, timeoutMillis: 60_000 };
  const scribe = sdkExtension('scribe', members, { runtime: { ...runtime, capabilities: ['workspace'] } });
  const { host: hostOn, home, text } = place({ 'a.txt': 'ä' });
  const { host, all } = hostOn({}, [scribe], { audit: true });
  await host.start();
  const ask = async (code) =>
    JSON.parse((await host.intercept('input.receive', { text: code }, { scope: 'ann' })).payload.text);

  expect(await ask(`workspace.readText('a.txt')`)).toBe('ä');
  await ask(`workspace.create('b/bin', Uint8Array.of(0, 255), { mode: 0o700 })`);
  expect(all('workspace.changed')).toMatchObject([
    { path: 'b/bin', change: 'created', extension: 'scribe', scope: 'ann' },
  ]);
  expect(await ask(`workspace.read('b/bin').then((bytes) => [...bytes])`)).toEqual([0, 255]);
  expect(await ask(`workspace.stat('b/bin')`)).toMatchObject({ size: 2, mode: 0o700 });
  expect(await ask(`workspace.list('b')`)).toEqual([{ name: 'bin', kind: 'file' }]);
  expect(await ask(`workspace.remove('b/bin')`)).toBe(true);
  expect(await ask(`workspace.write('../out', '')`)).toBe('OUTSIDE_WORKSPACE');
  expect(await ask(`workspace.write('big', Buffer.alloc(9 << 20))`)).toBe('LIMIT_EXCEEDED');
  const largest = `workspace.write('big', Buffer.alloc(4 << 20)).then(() => workspace.read('big'))`;
  expect(await ask(`${largest}.then(({ length }) => length)`)).toBe(4 << 20);

  // Another writer gets in between the read and the write of the first attempt.
  const meddle = `process.getBuiltinModule('fs').writeFileSync(ctx.workspaceRoot + '/log', 'theirs ')`;
  await ask(`workspace.update('log', (old) => (old ?? ${meddle}, old + 'ours'))`);
  expect(text('log')).toBe('theirs ours');
  expect(all('warning').map(({ error }) => error.code)).toEqual(['OUTSIDE_WORKSPACE']);

  scribe.manifest(runtime);
  await host.reload();
  expect(await ask(`workspace.readText('a.txt')`)).toBe('CAPABILITY_DENIED');
  await host.stop();
  const records = readFileSync(join(home, 'audit.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records).toContainEqual(
    expect.objectContaining({
      method: 'workspace.write',
      capability: 'workspace',
      result: 'OUTSIDE_WORKSPACE',
    }),
  );
});

test("a staged extension's write waits for the cutover, and a rollback leaves no file", async () => {
  const members = `async start({ workspace }) { void workspace.write('b', '').catch(() => {}); await workspace.stat('b'); }`;
  const early = sdkExtension('early', members, { runtime: { required: true, capabilities: ['workspace'] } });
  const failing = puppet('failing', { gated: true, runtime: { required: true } });
  const { host: hostOn, tree } = place();
  const { host, seen } = hostOn({}, [early, failing]);
  const starting = rejection(host.start());
  await seen('service.finished', ({ method }) => method === 'workspace.stat');
  failing.fail();
  await starting;
  const { error } = await seen('service.finished', ({ method }) => method === 'workspace.write');
  expect([error?.code, tree()]).toEqual(['FENCED', {}]);
});
