import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readManifest } from '../../src/manifest/read-manifest.js';
import { reasonix } from '../../src/dialects/native/dialect.js';
import { readReasonix, reasonixFormat } from '../../src/dialects/native/reasonix-manifest.js';
import { errorOf, folderWith } from '../catalog/helpers.js';

const fixtures = process.env.PILLION_FIXTURES;
if (!fixtures) console.warn('PILLION_FIXTURES is not set: the recorded Reasonix manifest is not tested.');

const running = (fields) => ({ runtime: { command: '/bin/probe', ...fields } });
const names = (declared) => declared.map(({ name }) => name);
const hooks = (...entries) => ({ hooks: { Stop: entries } });

function read(fields, folder = '/ext') {
  const text = JSON.stringify({ apiVersion: 'reasonix.io/plugin/v2', name: 'probe', ...fields });
  return readReasonix({ folder, path: 'reasonix-plugin.json', text }).extension;
}

function launch(runtime, hostEnv = {}) {
  const extension = read(running(runtime));
  return reasonixFormat.command!(
    { ...extension, runtime: extension.runtime! },
    { workspaceRoot: '/work', hostEnv, env: {} },
  );
}

describe('reasonix-plugin.json', () => {
  it.skipIf(!fixtures)('reads a real manifest as its own host did', async () => {
    const folder = join(fixtures!, 'reasonix');
    const [initialize] = readFileSync(join(folder, 'turn-text.ndjson'), 'utf8').split('\n');
    const { manifest } = JSON.parse(initialize).frame.params;
    const { descriptor } = await readManifest(folder, [reasonix]);
    expect(descriptor).toMatchObject({ id: 'probe', required: true, provides: manifest.provides });
    expect(names(descriptor.subscriptions)).toEqual(manifest.intercepts);
    expect(names(descriptor.capabilities)).toEqual(manifest.capabilities);
  });

  it('trims its name, counts a repeat once, and has ui without declaring it', () => {
    const slots = ['context', 'tool:read', 'provider:a/b', 'provider:plugin/p/a/b'];
    const descriptor = read({
      name: ' probe ',
      ...running({ intercepts: ['tool.after', 'tool.after'], replaces: [...slots, 'context'] }),
    });
    expect(descriptor).toMatchObject({
      id: 'probe',
      dialect: 'reasonix',
      capabilities: [],
      implicitCapabilities: ['ui'],
    });
    expect(names(descriptor.subscriptions)).toEqual(['tool.after']);
    expect(names(descriptor.slots)).toEqual(slots);
  });

  it.each([
    [0, undefined],
    [1500, 1500],
    [600_000, 60_000],
  ])('takes a timeout of %d as %s', (timeoutMillis, expected) => {
    const [subscription] = read(
      running({ intercepts: ['tool.before'], priority: -3, timeoutMillis }),
    ).subscriptions;
    expect([subscription.priority, subscription.timeoutMs]).toEqual([-3, expected]);
  });

  it.each([
    [{ apiVersion: undefined }, 'apiVersion: Missing. Expected "reasonix.io/plugin/v2".'],
    [
      { apiVersion: 'reasonix.io/plugin/v2.0' },
      'apiVersion: Expected "reasonix.io/plugin/v2", but found "reasonix.io/plugin/v2.0".',
    ],
    [running({ cwd: '.' }), 'runtime.cwd: Unknown field.'],
    [running({ args: [' '] }), 'runtime.args[0]: Must not be blank.'],
    [running({ env: { ' ': 'x' } }), 'runtime.env." ": Must not be blank.'],
    [running({ timeoutMillis: -1 }), 'runtime.timeoutMillis: Must be at least 0.'],
    [
      running({ intercepts: ['input.recieve'] }),
      'runtime.intercepts[0]: Unknown value "input.recieve". Did you mean "input.receive"?',
    ],
    [running({ intercepts: ['*'] }), 'Unknown value "*". Known: input.receive,'],
    [running({ capabilities: ['UI'] }), 'Did you mean "ui"?'],
    [
      running({ replaces: ['system-prompt'] }),
      'runtime.replaces[0]: Unknown slot "system-prompt". Did you mean "system_prompt"?',
    ],
    [running({ replaces: ['provider:a/b/c'] }), 'Unknown slot'],
    [running({ replaces: ['tool:'] }), 'Unknown slot'],
    [
      { provides: [{ namespace: 'a', kind: 'Tool', id: 'b', version: '1' }] },
      'provides[0].schemaHash: Missing.',
    ],
    [{ provides: [{ namespace: 'a', kind: 'k', id: 'b' }] }, 'provides[0].version: Missing.'],
    [
      { requires: [{ namespace: 'a b', kind: 'k', id: 'b' }] },
      'requires[0].namespace: Must not be empty or contain spaces.',
    ],
    [{ agents: 'agents' }, 'agents: Unknown field. It belongs in "contributes".'],
    [{ skills: [{ pth: 'a' }] }, 'skills[0].pth: Unknown field. Did you mean "path"?'],
    [{ skills: ['a', '..\\b'] }, 'skills[1]: "..\\\\b" must be a relative path'],
    [{ contributes: { prompts: 'C:/a' } }, 'contributes.prompts: "C:/a" must be a relative path'],
    [{ contributes: { themes: 'a/[b' } }, 'contributes.themes: This glob has a "["'],
    [
      hooks({ command: 'a', shell: 'pwsch' }),
      'hooks.Stop[0].shell: Unknown shell "pwsch". Did you mean "pwsh"?',
    ],
    [hooks({ command: '../a' }), 'hooks.Stop[0].command: "../a" must be a relative path'],
    [
      { ...hooks({ command: 'a' }), contributes: hooks({ command: 'a', timeout: 2 }) },
      'contributes.hooks.Stop[0]: The top level defines this too',
    ],
    [{ mcpServers: { 'a b': {} } }, 'mcpServers."a b": Must be 1 to 64'],
    [
      { mcpServers: { a: { autoStart: true } } },
      'mcpServers.a.autoStart: Unknown field. Did you mean "auto_start"?',
    ],
    [
      { mcpServers: { a: { url: 'x' } }, contributes: { mcpServers: { a: { url: 'y' } } } },
      'contributes.mcpServers.a: The top level defines this too',
    ],
  ])('refuses %j', async (fields, expected) => {
    expect((await errorOf(() => read(fields))).message).toContain(expected);
  });
});

describe('contributions', () => {
  it('merges, cleans and sorts paths, and warns of a missing one', () => {
    const folder = folderWith({
      'skills/a/x': '',
      'skills/b/x': '',
      'themes/dark.json': '',
      'themes/notes.txt': '',
    });
    const contributes = {
      skills: [{ path: './skills/b/' }, { path: 'skills\\a' }],
      themes: '*/*.json',
      agents: 'gone',
    };
    const { assets, warnings } = read({ skills: 'skills/b', contributes }, folder);
    expect(assets).toEqual([
      { kind: 'skills', path: join(folder, 'skills/a') },
      { kind: 'skills', path: join(folder, 'skills/b') },
      { kind: 'themes', path: join(folder, 'themes/dark.json') },
    ]);
    expect(warnings).toEqual([expect.stringContaining('contributes.agents: Nothing is at "gone".')]);
  });

  it('refuses a link out of the folder, and a theme that is a folder', async () => {
    const folder = folderWith({ 'themes/a': '' });
    symlinkSync(folderWith(), join(folder, 'skills'));
    expect((await errorOf(() => read({ skills: 'skills' }, folder))).message).toContain('through a link');
    expect((await errorOf(() => read({ contributes: { themes: 'themes' } }, folder))).message).toContain(
      'regular file',
    );
  });

  it('accepts command hooks and servers', () => {
    const contributes = {
      ...hooks({ command: 'a' }, { command: 'b' }, { shell: 'none' }),
      mcpServers: { a: { url: 'x' } },
    };
    const { warnings } = read({ ...hooks({ command: 'a' }), contributes });
    expect(warnings).toEqual([]);
  });
});

describe('the command line', () => {
  it("expands the root only at the command's start, and runs in the workspace with the host's variables", () => {
    const root = '${REASONIX_PLUGIN_ROOT}';
    const hostEnv = { EDITOR: 'host', MODE: 'host', REASONIX_PLUGIN_VERSION: 'outer' };
    expect(
      launch({ command: `${root}/bin/${root}`, args: [root], env: { MODE: root } }, hostEnv),
    ).toMatchObject({
      id: 'probe',
      command: `/ext/bin/${root}`,
      args: [root],
      cwd: '/work',
      env: {
        EDITOR: 'host',
        MODE: root,
        REASONIX_PLUGIN_ROOT: '/ext',
        REASONIX_PLUGIN_NAME: 'probe',
        REASONIX_PLUGIN_VERSION: '',
      },
    });
  });

  it.each([
    ['node', 'is not an absolute path'],
    ['./sidecar', 'is not an absolute path'],
    ['/bin/sh', 'is a shell'],
    ['${REASONIX_PLUGIN_ROOT}/PowerShell.EXE', 'is a shell'],
  ])('refuses %s', async (command, cause) => {
    const error = await errorOf(() => launch({ command }));
    expect(error).toMatchObject({ code: 'SPAWN_FAILED', extension: 'probe' });
    expect(error.message).toContain(cause);
  });
});
