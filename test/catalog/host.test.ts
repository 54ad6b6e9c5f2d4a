import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { linkToHost, type Linkable } from '../../src/ports/host-link.js';
import type { CatalogOptions } from '../../src/entries/catalog.js';
import { createHost, createProcessLauncher, type LaunchSpec } from '../../src/entries/index.js';
import { appends, onInput, scratch, sdkExtension } from '../support/extensions.js';
import { rejection, testHost } from '../support/hosts.js';
import { manifest, testCatalog, writeFiles } from './catalogs.js';

/** An extension that appends `tag` to the input. */
function writeTagger(folder: string, name: string, tag: string, runtime: object = {}, top: object = {}) {
  return writeFiles(folder, {
    'pillion.json': manifest(name, { ...onInput, ...runtime }, top),
    'index.mjs': `import { serve } from 'pillion/sdk';\nserve({ name: '${name}', version: '1', ${appends(tag)} });\n`,
  });
}

function setUp(options: CatalogOptions = {}, named: Parameters<typeof testHost>[0] = [], more: object = {}) {
  const made = testCatalog(options, scratch());
  const launched: LaunchSpec[] = [];
  const real = createProcessLauncher();
  const launcher = (spec: LaunchSpec) => (launched.push(spec), real(spec));
  const hosted = testHost(named, { catalog: made.catalog, launcher, ...more });
  const text = async () => (await hosted.host.intercept('input.receive', { text: '' })).payload.text;
  return { ...made, ...hosted, launched, text };
}

const growth = { capabilities: ['ui'] };

describe('a host with a catalog', () => {
  it('starts nothing from a cloned repository, which also cannot hide the copy of the user', async () => {
    const { host, install, elsewhere, workspace, enable, launched, text, records, status } = setUp();
    await install(writeTagger(elsewhere('guard'), 'guard', 'user'));
    writeTagger(workspace('guard'), 'guard', 'repo', { required: true });
    writeFiles(workspace('broken'), { 'pillion.json': '{' });

    expect(await host.start()).toMatchObject({ started: ['guard'], failed: [] });
    expect([await text(), launched.length]).toEqual(['user', 1]);
    expect((await records()).filter(({ id }) => id === 'guard')).toMatchObject([
      { source: 'workspace', state: 'disabled' },
      { source: 'user', stage: 'finalize', state: 'running', pid: status('guard').pid },
    ]);

    await enable(workspace('guard'));
    expect(await host.reload()).toMatchObject({ status: 'committed', started: ['guard'] });
    expect(await text()).toBe('repo');
  });

  it('keeps the running version when a manifest asks for more, until that is agreed to', async () => {
    const { host, user, enable, launched, text, record } = setUp();
    writeTagger(user('a'), 'a', 'old');
    await enable('a');
    await host.start();

    writeTagger(user('a'), 'a', 'new', growth);
    expect(await host.reload()).toMatchObject({
      status: 'rolled-back',
      failed: [{ id: 'a', error: { code: 'CONSENT_REQUIRED' } }],
    });
    expect([await text(), launched.length]).toEqual(['old', 1]);
    expect(await record('a')).toMatchObject({
      state: 'needs-consent',
      reason: expect.stringContaining('still runs'),
    });

    await enable('a');
    await host.reload();
    expect(await text()).toBe('new');
  });

  it('judges the descriptor that it launches, not the one that the catalog saw', async () => {
    const { catalog, user, enable, launched, open } = setUp();
    writeTagger(user('a'), 'a', 'old');
    await enable('a');
    const racing = open() as typeof catalog & Linkable;
    const link = racing[linkToHost];
    racing[linkToHost] = (view) => {
      const its = link(view);
      const select = its.select.bind(its);
      its.select = (isDryRun) => select(isDryRun).finally(() => writeTagger(user('a'), 'a', 'new', growth));
      return its;
    };
    const { host } = testHost([], {
      catalog: racing,
      launcher: (spec) => (launched.push(spec), expect.unreachable()),
    });
    expect((await host.start()).failed).toMatchObject([{ id: 'a', error: { code: 'CONSENT_REQUIRED' } }]);
    expect(launched).toEqual([]);
  });

  it.each(['asks for more', 'was disabled'])(
    'does not recover a crash with new code that %s',
    async (why) => {
      const { host, catalog, user, enable, launched, status, next } = setUp();
      writeTagger(user('a'), 'a', 'old');
      await enable('a');
      await host.start();
      writeTagger(user('a'), 'a', 'new', why === 'asks for more' ? growth : {});
      if (why === 'was disabled') await catalog.disable('a');

      const recovered = next('reload.finished', ({ cause }) => cause === 'recovery');
      process.kill(status('a').pid!, 'SIGKILL');
      expect((await recovered).report.failed).toMatchObject([
        { id: 'a', error: { code: 'CONSENT_REQUIRED' } },
      ]);
      expect([status('a').state, launched.length]).toEqual(['stopped', 1]);
    },
  );

  it('follows installs and choices under watch, and still asks for consent', async () => {
    const { host, open, install, elsewhere, enable, next, text } = setUp({}, [], { watch: true });
    const after = async (change: () => unknown, status: string) => {
      const finished = next('reload.finished', ({ report }) => report.status === status);
      await change();
      await finished;
      return text();
    };
    await host.start();
    const folder = writeTagger(elsewhere('a'), 'a', 'old');
    expect(await after(() => install(folder, { link: true }), 'committed')).toBe('old');
    expect(await after(() => writeTagger(folder, 'a', 'new', growth), 'rolled-back')).toBe('old');
    expect(await after(() => enable('a'), 'committed')).toBe('new');
    expect(await after(() => open().disable('a'), 'committed')).toBe('');
  });

  it('never reads damage as the removal of a guard', async () => {
    const { host, home, user, bundled, enable, text, launched, root } = setUp({
      policy: { allow: ['a', 'b'] },
    });
    writeTagger(user('a'), 'a', 'a', { required: true });
    writeTagger(bundled('b'), 'b', 'b', { priority: 1 });
    await enable('a');
    await host.start();

    const ledger = join(home, 'catalog.json');
    const damages: [file: string, content: string | undefined, code: string][] = [
      [join(user('a'), 'pillion.json'), '{ "na', 'MANIFEST_INVALID'],
      [join(user('a'), 'pillion.json'), undefined, 'MANIFEST_NOT_FOUND'],
      [join(user('a'), 'pillion.json'), JSON.stringify(manifest('b', onInput)), 'CONSENT_REQUIRED'],
      [join(bundled('b'), 'pillion.json'), '', 'MANIFEST_INVALID'],
      [join(bundled('b'), 'pillion.json'), undefined, 'MANIFEST_NOT_FOUND'],
      [ledger, '{"formatVersion":1,"inst', 'STATE_CORRUPT'],
      [ledger, '{"formatVersion":1}', 'STATE_CORRUPT'],
      [ledger, '{"formatVersion":3}', 'STATE_UNAVAILABLE'],
    ];
    for (const [file, content, code] of damages) {
      const sound = readFileSync(file);
      if (content === undefined) rmSync(file);
      else writeFileSync(file, content);
      for (let tries = 0; tries < 2; tries++)
        expect(await host.reload()).toMatchObject({ status: 'rolled-back', failed: [{ error: { code } }] });
      expect(await text()).toBe('ab');
      writeFileSync(file, sound);
    }
    expect([(await host.reload()).status, launched.length]).toEqual(['unchanged', 2]);

    rmSync(join(root, 'bundled'), { recursive: true });
    expect((await host.reload()).status).toBe('rolled-back');
    writeFileSync(join(root, 'bundled'), '');
    expect(await host.reload()).toMatchObject({
      status: 'rolled-back',
      failed: [{ error: { code: 'FILES_UNREADABLE' } }],
    });
  });

  it.each([
    [{ required: true }, 'rejects'],
    [{ intercepts: [{ point: 'input.receive', required: true }] }, 'rejects'],
    [{}, 'starts'],
  ])('with a broken extension that was agreed to as %j, %s', async (runtime, outcome) => {
    const { host, user, enable } = setUp();
    writeTagger(user('a'), 'a', 'a', runtime);
    await enable('a');
    writeFiles(user('a'), { 'pillion.json': '{' });
    const result = await host.start().then(
      ({ failed }) => ['starts', failed[0]?.error.code],
      ({ code }) => ['rejects', code],
    );
    expect(result).toEqual([outcome, 'MANIFEST_INVALID']);
  });

  it('leaves the files of a running generation alone, and collects them when it has drained', async () => {
    const { host, open, install, elsewhere, text, inHome } = setUp();
    const first = await install(writeTagger(elsewhere('a'), 'a', '1'));
    await host.start();
    const turn = host.pin();

    writeTagger(elsewhere('a'), 'a', '2');
    const second = await (await open().prepareUpdate('a')).commit();
    await host.reload();
    expect([await text(), (await turn.intercept('input.receive', { text: '' })).payload.text]).toEqual([
      '2',
      '1',
    ]);
    expect((await open().uninstall('a')).files).toBe('in-use');
    expect([existsSync(first.folder), existsSync(second.folder)]).toEqual([true, true]);

    turn.release();
    await vi.waitFor(() => expect(existsSync(first.folder)).toBe(false), 10_000);
    expect(await text()).toBe('2');
    await host.stop();
    expect([inHome('installed'), inHome('leases')]).toEqual([[], []]);
  });

  it('says in each record what the host made of it', async () => {
    const own = sdkExtension('named', appends('own'), { runtime: onInput });
    const { host, bundled, record, text } = setUp({}, [own]);
    writeTagger(bundled('named'), 'named', 'bundled');
    writeFiles(bundled('crashes'), { 'pillion.json': manifest('crashes'), 'index.mjs': 'process.exit(7)' });
    writeFiles(bundled('skills'), { 'pillion.json': { name: 'skills' } });
    expect(await record('skills')).toMatchObject({ stage: 'start', state: 'enabled' });

    await host.start();
    expect(await text()).toBe('own');
    expect(await record('named')).toMatchObject({ stage: 'start', state: 'overridden' });
    expect(await record('crashes')).toMatchObject({
      stage: 'start',
      state: 'failed',
      reason: expect.stringContaining('7'),
    });
    expect(await record('skills')).toMatchObject({ stage: 'finalize', state: 'enabled' });

    writeFiles(bundled('needy'), {
      'pillion.json': manifest('needy', { required: true, intercepts: ['no.such'] }),
    });
    writeTagger(bundled('waits'), 'waits', '');
    await host.reload();
    expect(await record('needy')).toMatchObject({ state: 'failed', error: { code: 'UNKNOWN_HOOK_POINT' } });
    expect((await record('waits')).reason).toContain('rolled back');
    await host.stop();
    expect(await record('skills')).toMatchObject({ stage: 'validate', state: 'enabled' });
  });

  it('keeps the catalog when a reload names other folders, and refuses what is no catalog', async () => {
    const { host, bundled } = setUp();
    writeFiles(bundled('skills'), { 'pillion.json': { name: 'skills' } });
    await host.start();
    expect((await host.reload({ extensions: [] })).status).toBe('unchanged');
    expect(() => createHost({ extensions: [], catalog: {} as never })).toThrow(
      'expected what createCatalog returns',
    );
  });
});

describe('config', () => {
  const configSchema = { type: 'object', properties: { tag: { type: 'string' } }, required: ['tag'] };
  const echoesConfig = `intercept: { 'input.receive': (_, ctx) => ({ decision: 'replace', replacement: { text: ctx.config.tag } }) }`;
  const configurable = () => sdkExtension('a', echoesConfig, { runtime: onInput, top: { configSchema } });

  it('reaches the SDK from the catalog, afresh at each reload, and only when it fits', async () => {
    let tag: unknown = 'one';
    const { host, install, text, launched } = setUp({ config: () => ({ a: { tag } }) });
    await install(configurable().path);
    await host.start();
    expect(await text()).toBe('one');
    tag = 2;
    expect(await host.reload()).toMatchObject({
      status: 'rolled-back',
      failed: [{ error: { code: 'CONFIG_INVALID' } }],
    });
    tag = 'two';
    await host.reload();
    expect([await text(), launched.length]).toEqual(['two', 2]);
  });

  it('is checked before a folder that the host names is started', async () => {
    const { path } = configurable();
    const optional = setUp({}, [{ path, config: { tag: 1 } }]);
    expect((await optional.host.start()).failed).toMatchObject([
      {
        id: 'a',
        error: { code: 'CONFIG_INVALID', message: expect.stringContaining('config.tag: Must be string.') },
      },
    ]);
    const required = setUp({}, [{ path, required: true }]);
    expect((await rejection(required.host.start())).message).toContain('config.tag: Missing.');
    expect([...optional.launched, ...required.launched]).toEqual([]);

    await optional.host.reload({ extensions: [{ path, config: { tag: 'fits' } }] });
    expect(await optional.text()).toBe('fits');
  });
});

it.each([
  [undefined, ['CATALOG_KEPT']],
  [['CATALOG_SECRET'], ['CATALOG_SECRET']],
  ['all' as const, ['CATALOG_KEPT', 'CATALOG_SECRET']],
])('gives a foreign extension, under inheritEnv %j, the variables %j', async (inheritEnv, expected) => {
  const runtime = { command: process.execPath, args: ['-e', '0'] };
  const folder = writeFiles(scratch(), {
    'reasonix-plugin.json': { apiVersion: 'reasonix.io/plugin/v2', name: 'foreign', runtime },
  });
  const { host, launched } = setUp({}, [folder], { inheritEnv });
  vi.stubEnv('CATALOG_KEPT', '1').stubEnv('CATALOG_SECRET', '1');
  await host.start().finally(() => vi.unstubAllEnvs());
  const names = Object.keys(launched[0]!.env);
  expect(names.filter((name) => name.startsWith('CATALOG_'))).toEqual(expected);
  expect(names).toContain('PATH');
});
