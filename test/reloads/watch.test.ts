import { cpSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { puppet, say } from '../generations/puppet.js';
import { onInput, scratch, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const watch = { debounceMs: 0 };

/** Does `act`, and resolves when a reload by the watcher has made this the answer. */
async function serves({ host, events, seen }, text, act) {
  const reloads = () => events.filter(({ type }) => type === 'reload.finished');
  let known = reloads();
  act();
  do {
    await seen('reload.finished', (it) => !known.includes(it));
    known = reloads();
  } while ((await say(host)) !== text);
}

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.tmp`, text);
  renameSync(`${path}.tmp`, path);
}

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, `${path}.tmp`);
  renameSync(`${path}.tmp`, path);
}

/** Gives a function that copies an extension which answers with this tag to a path. */
function copier(options = {}) {
  const original = puppet('a', options);
  return (tag, path) => (original.become(tag), cpSync(original.path, path, { recursive: true }));
}

test.each(['user', 'bundled'])(
  "a %s guard of a catalog's that is deleted goes on guarding, until it is back or the host reloads",
  async (source) => {
    const [root, copy] = [scratch(), copier({ runtime: { required: true } })];
    const [home, bundled] = [join(root, 'home'), join(root, 'bundled')];
    const folder = join(source === 'user' ? join(home, 'extensions') : bundled, 'a');
    copy('a1', folder);
    const catalog = createCatalog({ home, workspaceRoot: root, folders: { bundled } });
    if (source === 'user') await (await catalog.prepareEnable('a')).commit();
    const made = await startedHost([], { home, workspaceRoot: root, catalog, watch });
    await serves(made, 'hi a1', () => rmSync(folder, { recursive: true }));
    expect(made.events.findLast(({ type }) => type === 'reload.finished')).toMatchObject({
      report: {
        status: 'rolled-back',
        failed: [{ id: 'a', error: { message: expect.stringContaining('is gone') } }],
      },
    });
    const seen = made.next('reload.finished');
    mkdirSync(folder);
    await seen;
    await serves(made, 'hi a2', () => copy('a2', folder));
    await serves(made, 'hi a3', () => copy('a3', folder));
    expect(made.status('a')).toMatchObject({ state: 'ready', restarts: 0 });
    rmSync(folder, { recursive: true });
    await made.host.reload();
    expect(await say(made.host)).toBe('hi');
  },
);

test("a catalog's extension that guards nothing is removed with its folder", async () => {
  const [root, copy] = [scratch(), copier()];
  const [home, bundled] = [join(root, 'home'), join(root, 'bundled')];
  copy('a1', join(bundled, 'a'));
  const catalog = createCatalog({ home, workspaceRoot: root, folders: { bundled } });
  const made = await startedHost([], { home, workspaceRoot: root, catalog, watch });
  await serves(made, 'hi', () => rmSync(join(bundled, 'a'), { recursive: true }));
  expect(made.host.snapshot().extensions).toEqual([]);
});

test('any folder above an extension may be swapped, or be missing for a while', async () => {
  const [root, copy] = [scratch(), copier()];
  const at = (top) => join(root, top, 'packages/a');
  copy('a1', at('repo'));
  copy('a2', at('next'));
  const made = await startedHost([at('repo')], { watch });
  await serves(made, 'hi a2', () => {
    renameSync(join(root, 'repo'), join(root, 'old'));
    renameSync(join(root, 'next'), join(root, 'repo'));
  });
  await serves(made, 'hi a3', () => copy('a3', at('repo')));
  await serves(made, 'hi a3', () => renameSync(join(root, 'repo'), join(root, 'gone')));
  await serves(made, 'hi a4', () => copy('a4', at('repo')));
  expect(made.events.filter(({ type }) => type === 'warning')).toEqual([]);
});

test('so may a link on the way to it, and a folder on the way to its target', async () => {
  const [root, copy] = [scratch(), copier()];
  for (const tag of ['a1', 'a2', 'a3']) copy(tag, join(root, tag, 'release/a'));
  link('a1/release', join(root, 'current'));
  const made = await startedHost([join(root, 'current/a')], { watch });
  await serves(made, 'hi a2', () => link('a2/release', join(root, 'current')));
  await serves(made, 'hi a3', () => {
    renameSync(join(root, 'a2'), join(root, 'old'));
    renameSync(join(root, 'a3'), join(root, 'a2'));
  });
  await serves(made, 'hi a4', () => copy('a4', join(root, 'a2/release/a')));
  expect(made.events.filter(({ type }) => type === 'warning')).toEqual([]);
});

const exporting = (word) => `export const word = '${word}';`;
const importing = (specifier) =>
  sdkExtension(
    'a',
    `intercept: { 'input.receive': () => ({ decision: 'replace', replacement: { text: word } }) }`,
    {
      runtime: onInput,
      before: `import { word } from '${specifier}';`,
    },
  );

test.each(['file', 'folder'])(
  'a linked %s is followed through saves by rename, and to another target',
  async (kind) => {
    const [a, shared] = [importing('./lib/word.mjs'), scratch()];
    const save = (place, word) => write(join(shared, place, 'word.mjs'), exporting(word));
    const file = kind === 'file' ? 'word.mjs' : '';
    const pointTo = (place) => link(join(shared, place, file), join(a.path, 'lib', file));
    save('first', 'one');
    save('second', 'four');
    pointTo('first');
    const made = await startedHost([a], { watch });
    for (const word of ['two', 'three']) await serves(made, word, () => save('first', word));
    await serves(made, 'four', () => pointTo('second'));
    await serves(made, 'five', () => save('second', 'five'));
    expect(made.host.snapshot().generation).toBe(5);
  },
);

test.each([
  ['its own', 'a'],
  ['the hoisted', '.'],
])('a package that is linked in %s node_modules counts, with those that it imports', async (_, place) => {
  const a = importing('@acme/rules');
  const root = dirname(a.path);
  const publish = (name, code, from) => {
    write(join(root, 'packages', name, 'package.json'), '{ "type": "module", "main": "index.js" }');
    write(join(root, 'packages', name, 'index.js'), code);
    if (from) link(join(root, 'packages', name), join(root, from, 'node_modules/@acme', name));
  };
  publish('rules', exporting('one'), place);
  publish('words', exporting('two'), '.');
  const { host } = await startedHost([a]);
  publish('words', exporting('three'));
  expect((await host.reload()).status).toBe('unchanged');
  publish('rules', `export * from '@acme/words';`);
  await host.reload();
  expect(await say(host)).toBe('three');

  const made = await startedHost([a], { watch });
  await serves(made, 'four', () => publish('words', exporting('four')));
  await serves(made, 'five', () => publish('rules', exporting('five')));
});

test('so does a module outside its folder, and what lies beside that does not', async () => {
  const a = importing('../shared/word.mjs');
  const save = (file, text) => write(join(a.path, '../shared', file), text);
  save('word.mjs', `export * from './inner.mjs';`);
  save('inner.mjs', exporting('one'));
  const made = await startedHost([a], { watch });
  save('other.mjs', '');
  expect((await made.host.reload()).status).toBe('unchanged');
  await serves(made, 'two', () => save('inner.mjs', exporting('two')));
  await serves(made, 'two', () => rmSync(join(a.path, '../shared/inner.mjs')));
  await serves(made, 'three', () => save('inner.mjs', exporting('three')));
});
