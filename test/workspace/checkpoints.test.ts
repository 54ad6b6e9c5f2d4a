import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { onInput, scratch, sdkExtension } from '../support/extensions.js';
import { rejection, testHost } from '../support/hosts.js';
import { codeOf, meddleOnce, place, treeOf } from './places.js';

function storage({ home }) {
  const folder = join(home, 'checkpoints', readdirSync(join(home, 'checkpoints'))[0]);
  const journal = join(folder, 'journal.jsonl');
  const store = join(folder, JSON.parse(readFileSync(journal, 'utf8').split('\n')[0]).store);
  return { folder, journal, store };
}

describe('a rewind', () => {
  test('follows a workspace that is renamed, and not a copy of it', async () => {
    const [home, root] = [scratch(), join(scratch(), 'project')];
    mkdirSync(root);
    const first = testHost([], { home, workspaceRoot: root }).host;
    const checkpoint = await first.workspace.checkpoint();
    await first.workspace.write('new', 'x');
    await first.stop();
    cpSync(root, `${root}-copy`, { recursive: true });
    renameSync(root, `${root}-renamed`);

    const at = (workspaceRoot: string) => testHost([], { home, workspaceRoot }).host.workspace;
    expect(await at(`${root}-copy`).checkpoints()).toEqual([]);
    await at(`${root}-renamed`).rewind(checkpoint);
    expect(readdirSync(`${root}-renamed`)).toEqual([]);
  });

  test('restores what was changed, removed and created, after a restart; and can itself be undone', async () => {
    const here = place({ text: 'one', tool: '#!', binary: Uint8Array.of(0, 255, 10), 'kept/gone': 'x' });
    chmodSync(join(here.root, 'tool'), 0o750);
    symlinkSync('text', join(here.root, 'link'));
    const first = here.host();
    const { write, remove, checkpoint } = first.workspace;
    const [before, start] = [here.tree(), await checkpoint({ label: 'turn 1' })];
    await write('text', 'two');
    await write('text', 'three');
    await write('tool', '#!', { mode: 0o600 });
    await write('binary', Uint8Array.of(1));
    for (const path of ['kept/gone', 'kept', 'link']) await remove(path);
    await write('link/deep/new', 'x');
    const [after, end] = [here.tree(), await checkpoint()];
    await first.host.stop();

    const { workspace, all } = here.host();
    expect(await workspace.checkpoints()).toEqual([start, end]);
    const preview = await workspace.rewind(start.id, { dryRun: true });
    expect([here.tree(), all('lease.state')]).toEqual([after, []]);
    const report = await workspace.rewind(start.id);
    expect(here.tree()).toEqual(before);
    expect(report).toEqual(preview);
    expect(report.files.map(({ path, action }) => `${action} ${path}`)).toEqual([
      'restored binary',
      'restored kept/gone',
      'restored link',
      'removed link/deep/new',
      'restored text',
      'restored tool',
    ]);
    expect(all('workspace.rewound')).toMatchObject([{ report }]);
    expect(await workspace.rewind(start)).toMatchObject({ files: [], conflicts: [] });
    expect([(await workspace.rewind(end)).conflicts, here.tree()]).toEqual([[], after]);
  });

  test('reaches every checkpoint of any history, in any order', async () => {
    const path = fc.constantFrom('a', 'b', 'a/x', 'a/x/y');
    const step = fc.oneof(
      fc.tuple(fc.constant('write'), path, fc.constantFrom('1', '2')),
      fc.tuple(fc.constant('remove'), path),
      fc.tuple(fc.constantFrom('checkpoint', 'rewind'), fc.nat(9)),
    );
    const property = fc.asyncProperty(fc.array(step, { minLength: 12, maxLength: 14 }), async (steps) => {
      const here = place({ b: '0' });
      const { workspace } = here.host();
      const mark = async () => ({ tree: here.tree(), checkpoint: await workspace.checkpoint() });
      const marks = [await mark()];
      const rewind = async ({ tree, checkpoint }) =>
        expect([(await workspace.rewind(checkpoint)).conflicts, here.tree()]).toEqual([[], tree]);
      const change = async (work) => expect(['ok', 'WRONG_FILE_KIND']).toContain(await codeOf(work));
      for (const [verb, what, content] of [...steps, ['rewind', 0]]) {
        if (verb === 'checkpoint') marks.push(await mark());
        else if (verb === 'rewind') await rewind(marks[what % marks.length]);
        else await change(workspace[verb](what, content));
      }
    });
    await fc.assert(property, { seed: 7, numRuns: 2 });
  });

  test('reports what someone else changed since, and leaves it', async () => {
    const names = ['between', 'chmod', 'deleted', 'edited', 'ours', 'sub/diverted'];
    const here = place(Object.fromEntries([...names, 'recreated'].map((name) => [name, 'old'])));
    const { workspace } = here.host();
    const checkpoint = await workspace.checkpoint();
    for (const name of [...names, 'new/ours']) await workspace.write(name, 'new');
    await workspace.remove('recreated');
    for (const name of ['between', 'edited', 'recreated', 'new/theirs']) here.put(name, 'theirs');
    await workspace.write('between', 'theirs, and more');
    chmodSync(join(here.root, 'chmod'), 0o700);
    for (const name of ['deleted', 'sub']) rmSync(join(here.root, name), { recursive: true });
    const elsewhere = join(here.around, 'elsewhere');
    mkdirSync(elsewhere);
    writeFileSync(join(elsewhere, 'diverted'), 'new');
    symlinkSync(elsewhere, join(here.root, 'sub'));
    const { 'new/ours': _, ...expected } = here.tree();

    const { conflicts } = await workspace.rewind(checkpoint);
    expect(conflicts).toEqual(
      ['between', 'chmod', 'deleted', 'edited', 'recreated', 'sub/diverted'].map((path) => ({
        path,
        reason: 'changed',
      })),
    );
    expect(here.tree()).toEqual({ ...expected, ours: expected.ours.replace('new', 'old') });
    expect(readFileSync(join(elsewhere, 'diverted'), 'utf8')).toBe('new');
  });

  test('leaves an edit that comes while the old content is being written', async () => {
    const here = place({ a: 'old' });
    const { workspace } = here.host();
    const checkpoint = await workspace.checkpoint();
    await workspace.write('a', 'new');
    meddleOnce('mkdirSync', () => writeFileSync(join(here.root, 'a'), 'theirs'));
    const { conflicts } = await workspace.rewind(checkpoint);
    expect([conflicts, here.text('a')]).toEqual([[{ path: 'a', reason: 'changed' }], 'theirs']);
  });

  test("undoes only its own scope's changes, unless it has none", async () => {
    const here = place({ shared: 'old' });
    const { workspace } = here.host();
    const [all, ann] = [await workspace.checkpoint(), await workspace.checkpoint({ scope: 'ann' })];
    for (const scope of ['ann', 'bob'])
      for (const path of [scope, 'shared']) await workspace.write(path, scope, { scope });

    expect(await workspace.checkpoints({ scope: 'ann' })).toEqual([ann]);
    expect(await codeOf(workspace.rewind(ann, { scope: 'bob' }))).toBe('UNKNOWN_CHECKPOINT');
    expect(await workspace.rewind(ann)).toMatchObject({
      files: [{ path: 'ann' }],
      conflicts: [{ path: 'shared' }],
    });
    expect(Object.keys(here.tree())).toEqual(['bob', 'shared']);
    await workspace.rewind(all);
    expect([Object.keys(here.tree()), here.text('shared')]).toEqual([['shared'], 'old']);
  });

  test('takes a racing write wholly before or after it, and a checkpoint never splits exclusive work', async () => {
    const here = place();
    const { workspace } = here.host();
    const { marking } = await workspace.exclusive(async (files) => {
      await files.write('task', '');
      const midway = workspace.checkpoint();
      await files.write('index', '');
      return { marking: midway };
    });
    const checkpoint = await marking;
    const early = workspace.write('early', '');
    const rewinding = workspace.rewind(checkpoint);
    await Promise.all([early, rewinding, workspace.write('late', '')]);
    expect(Object.keys(here.tree())).toEqual(['index', 'late', 'task']);
    expect((await workspace.rewind(checkpoint)).files).toEqual([{ path: 'late', action: 'removed' }]);
  });

  test('that lost its host midway shows in the list, and a second one ends it', async () => {
    const here = place({ a: 'old', b: 'old', c: 'old' });
    const before = here.tree();
    const crashed = here.process(`const checkpoint = await workspace.checkpoint();
      for (const path of ['a', 'b', 'c', 'd']) await workspace.write(path, 'new');
      signalBefore('/b', 'SIGKILL'); await workspace.rewind(checkpoint);`);
    expect([await crashed.ended, here.text('a'), here.text('b')]).toEqual(['SIGKILL', 'old', 'new']);

    const { workspace } = here.host();
    const [{ unfinishedRewind, ...checkpoint }] = await workspace.checkpoints();
    expect([unfinishedRewind, (await workspace.rewind(checkpoint)).conflicts]).toEqual([true, []]);
    expect([here.tree(), await workspace.checkpoints()]).toEqual([before, [checkpoint]]);
  });

  test("takes an extension's state back with its files, key by key", async () => {
    const members = (
      more = '',
    ) => `${more} intercept: { async 'input.receive'({ text }, { state, workspace }) {
      return { decision: 'replace', replacement: { text: JSON.stringify(await eval(text) ?? null) } };
    } }`;
    const runtime = {
      ...onInput,
      required: true,
      capabilities: ['state', 'workspace'],
      timeoutMillis: 60_000,
    };
    const extension = sdkExtension('notes', members(), { runtime });
    const here = place();
    const { host, workspace } = here.host({}, [extension]);
    await host.start();
    const ask = async (text, scope = 'ann') =>
      JSON.parse((await host.intercept('input.receive', { text }, { scope })).payload.text);
    const values = () => ask(`Promise.all(['n', 'gone', 'new', 'shared', 'bob'].map(state.get))`);

    await ask(`Promise.all([state.set('n', 1), state.set('gone', { a: [1] })])`);
    const pin = host.pin({ scope: 'ann' });
    const checkpoint = await pin.workspace.checkpoint();
    await ask(`Promise.all([state.update('n', (n) => n + 1), state.delete('gone'), state.set('new', null),
      state.set('shared', 'ann'), workspace.write('file', '')])`);
    await ask(`Promise.all([state.set('shared', 'bob'), state.set('bob', 1)])`, 'bob');
    pin.release();

    const report = await workspace.rewind(checkpoint);
    expect(report.state.map(({ key }) => key).sort()).toEqual(['gone', 'n', 'new']);
    expect(report.conflicts).toEqual([{ extension: 'notes', key: 'shared', reason: 'changed' }]);
    expect([await values(), here.tree()]).toEqual([[1, { a: [1] }, null, 'bob', 1], {}]);

    // Each racing write is undone or stands, and a second rewind knows those that stood.
    const racing = ask(
      `(async () => { for (let i = 0; i < 4; i++) await state.update('n', (n) => n + 1); })()`,
    );
    expect((await workspace.rewind(checkpoint)).conflicts).toEqual(report.conflicts);
    await racing;
    expect([(await workspace.rewind(checkpoint)).conflicts, (await values())[0]]).toEqual([
      report.conflicts,
      1,
    ]);

    await ask(`state.set('large', 'x'.repeat(600_000))`);
    const roomy = await workspace.checkpoint({ scope: 'ann' });
    await ask(`state.delete('large')`);
    await ask(`state.set('bob', 'x'.repeat(600_000))`, 'bob');
    expect(await workspace.rewind(roomy)).toMatchObject({
      state: [],
      conflicts: [{ extension: 'notes', key: 'large', reason: 'full' }],
    });
    await ask(`state.delete('bob')`, 'bob');
    expect((await workspace.rewind(roomy)).state).toEqual([{ extension: 'notes', key: 'large' }]);

    await ask(`state.set('n', 5)`);
    extension.edit(members('state: { version: 1, migrate: (old) => old },'));
    await host.reload();
    await host.stop();
    const { conflicts } = await here.host().workspace.rewind(checkpoint);
    expect(conflicts).toContainEqual({ extension: 'notes', key: 'n', reason: 'migrated' });
  });
});

describe('what is kept', () => {
  test('is nothing without a checkpoint, one content for many writes, and nothing after the drop', async () => {
    const here = place();
    const { workspace } = here.host();
    await workspace.write('a', 'first');
    expect(readdirSync(here.around)).not.toContain('home');
    await workspace.checkpoint({ scope: 'ann' });
    for (const content of ['1', '2', '3']) await workspace.write('a', content, { scope: 'ann' });
    await workspace.write('a', 'uncovered', { scope: 'bob' });
    const { folder, store } = storage(here);
    expect(Object.values(treeOf(store))).toEqual(['600 first']);
    await workspace.dropCheckpoints({ scope: 'ann' });
    expect([await workspace.checkpoints(), readdirSync(folder)]).toEqual([[], ['journal.jsonl.lock']]);
  });

  test('is bounded by a count for each scope, and by bytes', async () => {
    const here = place({ a: '0'.repeat(100) });
    const { workspace, all } = here.host({ checkpoints: { keep: 2, maxBytes: 250 } });
    const labels = async () => (await workspace.checkpoints()).map(({ label }) => label);
    const turn = async (label, size) => {
      const checkpoint = await workspace.checkpoint({ scope: 'ann', label });
      await workspace.write('a', label.repeat(size), { scope: 'ann' });
      return checkpoint;
    };
    await workspace.checkpoint({ scope: 'bob', label: 'idle' });
    const first = await turn('1', 100);
    await turn('2', 100);
    await turn('3', 200);
    expect([await labels(), await codeOf(workspace.rewind(first))]).toEqual([
      ['idle', '2', '3'],
      'UNKNOWN_CHECKPOINT',
    ]);
    await turn('4', 300);
    expect([await labels(), readdirSync(storage(here).store).length, all('warning')]).toEqual([
      ['idle', '4'],
      1,
      [],
    ]);
    await turn('5', 1);
    expect([await labels(), all('warning')]).toMatchObject([
      ['idle'],
      [{ error: { code: 'LIMIT_EXCEEDED' } }],
    ]);
  });

  test('is appended to, and written anew once it is outdated; another host follows both', async () => {
    const here = place({ a: 'old' });
    const [one, other] = [here.host().workspace, here.host().workspace];
    const checkpoint = await one.checkpoint();
    const { journal } = storage(here);
    const begun = readFileSync(journal, 'utf8');
    await one.write('a', '1');
    await other.write('b', '1');
    const grown = readFileSync(journal, 'utf8');
    expect([grown.startsWith(begun), grown.split('\n').length]).toEqual([true, 5]);

    appendFileSync(journal, `${grown.split('\n').at(-2)}\n`.repeat(100));
    await other.write('b', '2');
    expect(readFileSync(journal, 'utf8').split('\n')).toHaveLength(5);
    expect((await one.rewind(checkpoint)).conflicts).toEqual([{ path: 'b', reason: 'changed' }]);
    expect(here.text('a')).toBe('old');
  });

  test("goes after 30 idle days, at a checkpoint in another of the home's workspaces", async () => {
    const here = place({ a: 'old' });
    const { workspace } = here.host();
    const checkpoint = await workspace.checkpoint();
    await workspace.write('a', 'new');
    const { journal, folder } = storage(here);
    const keptAfter = async (days) => {
      const then = new Date(Date.now() - days * 86_400_000);
      utimesSync(journal, then, then);
      await here.host({}, [], { workspaceRoot: here.around }).workspace.checkpoint();
      return [await workspace.checkpoints(), existsSync(folder)];
    };
    expect(await keptAfter(29)).toEqual([[checkpoint], true]);
    expect(await keptAfter(31)).toEqual([[], false]);
  });

  test('has no room for a huge file, which is then not touched', async () => {
    const here = place({ huge: '' });
    truncateSync(join(here.root, 'huge'), 33 << 20);
    const { workspace } = here.host();
    await workspace.checkpoint();
    const codes = [await codeOf(workspace.write('huge', '')), await codeOf(workspace.remove('huge'))];
    expect([codes, readdirSync(here.root)]).toEqual([['LIMIT_EXCEEDED', 'LIMIT_EXCEEDED'], ['huge']]);
  });
});

describe('damaged data', () => {
  async function changed() {
    const here = place({ a: 'old a', b: 'old b' });
    const made = here.host();
    const checkpoint = await made.workspace.checkpoint();
    for (const path of ['a', 'b']) await made.workspace.write(path, 'new');
    return { ...here, ...made, ...storage(here), checkpoint };
  }

  test('in one content stops the rewind before its first change', async () => {
    const { workspace, checkpoint, store, tree } = await changed();
    const before = tree();
    const ofB = readdirSync(store)
      .map((name) => join(store, name))
      .find((path) => readFileSync(path, 'utf8') === 'old b')!;
    for (const damage of [() => writeFileSync(ofB, 'old c'), () => rmSync(ofB)]) {
      damage();
      expect(await rejection(workspace.rewind(checkpoint))).toMatchObject({
        code: 'CHECKPOINTS_UNAVAILABLE',
        message: expect.stringContaining(ofB),
      });
      expect(tree()).toEqual(before);
    }
  });

  test.for([
    '{"formatVersion":1,"mar',
    '{"formatVersion":1,"edition":"a","store":"0123456789ab"}\n{"type":"mark"}\n',
  ])('in the journal is named, and kept with its contents: %s', async (damage) => {
    const { workspace, checkpoint, journal, store, all, text } = await changed();
    const sound = readFileSync(journal);
    writeFileSync(journal, damage);
    expect((await rejection(workspace.rewind(checkpoint))).message).toContain(`${journal} is corrupt`);
    for (const path of ['c', 'd']) await workspace.write(path, '');
    expect(all('warning')).toHaveLength(1);

    const fresh = await workspace.checkpoint();
    expect(await workspace.checkpoints()).toEqual([fresh]);
    expect([readFileSync(all('warning')[1].error.details.keptAt, 'utf8'), readdirSync(store).length]).toEqual(
      [damage, 2],
    );
    writeFileSync(journal, sound);
    await workspace.rewind(checkpoint);
    expect(text('a')).toBe('old a');
  });

  test('as a full disk leaves it refuses the write, and costs no checkpoint', async () => {
    const { workspace, checkpoint, journal, all, text } = await changed();
    meddleOnce('writeFileSync', (fd, entry) => {
      writeSync(fd, entry.slice(0, 20));
      throw Object.assign(new Error('no space left'), { code: 'ENOSPC' });
    });
    expect([await codeOf(workspace.write('a', 'lost')), text('a')]).toEqual([
      'CHECKPOINTS_UNAVAILABLE',
      'new',
    ]);
    await workspace.rewind(checkpoint);
    expect([text('a'), text('b')]).toEqual(['old a', 'old b']);
    expect(all('warning')).toMatchObject([{ error: { details: { path: journal } } }]);
  });

  test('is not assumed of a newer format, which is left alone', async () => {
    const { workspace, journal } = await changed();
    writeFileSync(journal, '{"formatVersion":3}');
    expect((await rejection(workspace.checkpoint())).message).toContain('format version 3');
    await workspace.write('a', 'goes on');
    expect(readFileSync(journal, 'utf8')).toBe('{"formatVersion":3}');
  });
});
