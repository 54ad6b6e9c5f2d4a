import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readManifest } from '../../src/manifest/read-manifest.js';
import { pillion, reasonix } from '../../src/dialects/native/dialect.js';
import { pillionFormat } from '../../src/dialects/native/pillion-manifest.js';
import { reasonixFormat } from '../../src/dialects/native/reasonix-manifest.js';
import { PillionError } from '../../src/base/errors.js';
import { MiB } from '../../src/base/limits.js';
import { errorOf, folderWith, writeFiles } from './helpers.js';

const read = (folder) => readManifest(folder, [pillion, reasonix]);
const v2 = '{ "apiVersion": "reasonix.io/plugin/v2", "name": "second" }';

describe('reading a folder again', () => {
  const again = (last) => read(last.descriptor.folder);

  it('gives the same descriptor until the text or the file changes', async () => {
    const folder = folderWith({ 'reasonix-plugin.json': v2 });
    const first = await read(folder);
    expect((await again(first)).descriptor).toEqual(first.descriptor);
    writeFiles(folder, { 'reasonix-plugin.json': v2.replace('second', 'edited') });
    expect((await again(first)).descriptor.id).toBe('edited');
    writeFiles(folder, { 'reasonix-plugin.json': v2, 'pillion.json': '{ "name": "first" }' });
    expect((await again(first)).descriptor.id).toBe('first');
  });

  it.each([
    ['pillion.json', { assets: { themes: 'a.json' } }],
    ['pillion.json', { providers: [{ name: 'p', path: 'a.json' }] }],
    ['reasonix-plugin.json', { ...JSON.parse(v2), contributes: { themes: ['a.json'] } }],
  ])('sees a file come and go that %s lists as %j', async (name, fields) => {
    const folder = folderWith({ [name]: JSON.stringify({ name: 'sample', ...fields }) });
    const without = await read(folder);
    writeFiles(folder, { 'a.json': '{}' });
    const withFile = await again(without);
    rmSync(join(folder, 'a.json'));
    const warnings = [without, withFile, await again(withFile)].map(({ descriptor }) => descriptor.warnings);
    const missing = [expect.stringContaining('Nothing is at')];
    expect(warnings).toEqual([missing, [], missing]);
  });
});

describe('finding the manifest', () => {
  it('takes the first format that has a file', async () => {
    const folder = folderWith({ 'reasonix-plugin.json': v2 });
    expect((await read(folder)).format).toBe(reasonixFormat);
    writeFiles(folder, { 'pillion.json': '{ "name": "first" }' });
    const { format, descriptor } = await read(relative('.', folder));
    expect(format).toBe(pillionFormat);
    expect(descriptor).toMatchObject({ id: 'first', folder, manifestPath: join(folder, 'pillion.json') });
  });

  it.each([
    ['a broken file', (path) => writeFiles(path, { '': '{' }), 'ends before'],
    ['a folder', (path) => mkdirSync(path), 'a folder, not a regular file'],
    ['a named pipe', (path) => execFileSync('mkfifo', [path]), 'a pipe or a device'],
    ['a dangling link', (path) => symlinkSync('gone', path), 'cannot be read'],
  ])('does not look past %s', async (_, create, cause) => {
    const folder = folderWith({ 'reasonix-plugin.json': v2 });
    create(join(folder, 'pillion.json'));
    const error = await errorOf(() => read(folder));
    expect(error.code).toBe('MANIFEST_INVALID');
    expect(error.message).toContain(cause);
  });

  it('tells a missing folder, a file and a folder without a manifest apart', async () => {
    const folder = folderWith({ 'a/pillion.json': '{}', 'package.json': '{}' });
    const [missing, file, bare] = await Promise.all(
      ['gone', 'a/pillion.json', '.'].map((path) => errorOf(() => read(join(folder, path)))),
    );
    expect([missing.code, file.code, bare.code]).toEqual(Array(3).fill('MANIFEST_NOT_FOUND'));
    expect(missing.message).toContain('does not exist');
    expect(file.hint).toBe(`Name the manifest's folder: ${join(folder, 'a')}`);
    expect(bare.message).toBe(`The folder ${folder} has no pillion.json or reasonix-plugin.json.`);
  });

  it.each([
    ['Pillion.json', 'pillion.json'],
    ['pilion.json', 'pillion.json'],
    ['pillion.jsonc', 'pillion.json'],
    ['pillion.json.txt', 'pillion.json'],
    ['reasonix_plugin.json', 'reasonix-plugin.json'],
  ])('names the near miss %s', async (slip, meant) => {
    const error = await errorOf(() => read(folderWith({ [slip]: '{}' })));
    expect(error.message).toContain(`It has "${slip}". Did you mean "${meant}"?`);
  });
});

describe.each([
  { name: 'pillion', file: 'pillion.json', format: pillionFormat, opening: '{' },
  {
    name: 'reasonix',
    file: 'reasonix-plugin.json',
    format: reasonixFormat,
    opening: '{ "apiVersion": "reasonix.io/plugin/v2",',
  },
])('$name manifests as people save them', ({ name: dialect, file, format, opening }) => {
  const clean = `${opening}
  "name": "guard",
  "description": "Café 🛵",
  "runtime": {
    "command": "/bin/guard",
    "intercepts": ["tool.before"],
    "priority": 5
  }
}`;
  const utf16 = (text) => Buffer.from(text, 'utf16le');

  it.each([
    ['a byte order mark', `\uFEFF${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['UTF-16 LE', utf16(`\uFEFF${clean}`)],
    ['UTF-16 BE', utf16(`\uFEFF${clean}`).swap16()],
    ['comments', clean.replace('"guard",', '"guard", // who').replace(': 5', ': /* late */ 5')],
    ['trailing commas', clean.replace('"]', '",]').replace(': 5', ': 5,')],
    ['$schema', clean.replace('{', '{ "$schema": "./schema.json",')],
    ['keys in another case', clean.replace('"name"', '"Name"').replace('"priority"', '"PRIORITY"')],
    [
      'null for what is absent',
      clean.replace(': 5', ': 5, "args": null').replace('{', '{ "requires": null,'),
    ],
    ['colour codes in text', clean.replace('Café', '\\u001b[32mCafé\\u001b[0m')],
  ])('reads %s like a clean file', async (_, content) => {
    const folder = folderWith({ [file]: clean });
    const expected = await read(folder);
    writeFiles(folder, { [file]: content });
    expect((await read(folder)).descriptor).toEqual(expected.descriptor);
    expect(expected.descriptor.subscriptions[0].where).toBe(
      `${join(folder, file)}:6:20: runtime.intercepts[0]`,
    );
  });

  it.each([
    ['an empty file', ' \n', '1:1: The file is empty.'],
    [
      'a file over 1 MiB',
      '{}'.padEnd(MiB + 1),
      '1:1: The file has 1048577 bytes, and a manifest may have 1 MiB.',
    ],
    ['a file of zeros', Buffer.alloc(64), '1:1: The file is binary'],
    ['UTF-32', Buffer.from([0xff, 0xfe, 0, 0, 0x7b, 0, 0, 0]), '1:1: The file is binary, or UTF-32'],
    [
      'UTF-16 with no mark',
      utf16('{}'),
      '1:1: The file is binary, or UTF-32, or UTF-16 without a byte order',
    ],
    [
      'half a UTF-16 character',
      utf16(`\uFEFF{\n  "name`).subarray(0, -1),
      '2:7: This character is not UTF-16LE',
    ],
    ['Windows-1252', Buffer.from(clean, 'latin1'), '3:22: This character is not UTF-8'],
    ['a list', '[]', '1:1: Expected an object, but found a list.'],
    ['a Markdown fence', `\`\`\`json\n${clean}\n\`\`\``, '1:1: This is a Markdown code fence.'],
    ['two documents', `${clean}\n{}`, '10:1: The manifest has ended'],
    [
      'curly quotes',
      clean.replace('"/bin/guard"', '“/bin/guard”'),
      '5:16: runtime.command: JSON takes straight',
    ],
    [
      'a bare backslash',
      clean.replace('/bin/guard', 'C:\\guard'),
      '5:16: runtime.command: This string has a backslash',
    ],
    ['a missing comma', clean.replace('"],', '"]'), '7:5: runtime: Expected a comma'],
    [
      'a key twice',
      clean.replace(': 5', ': 5,\n"command": "x"'),
      '8:1: runtime.command: Given twice, first on line 5.',
    ],
    [
      'a key in two cases',
      clean.replace(': 5', ': 5,\n"Priority": 6'),
      '8:1: runtime.Priority: Given twice, first as "priority".',
    ],
    [
      'a misspelt key',
      clean.replace('intercepts', 'intercept'),
      '6:5: runtime.intercept: Unknown field. Did you mean "intercepts"?',
    ],
    [
      'a misspelt key that is null',
      clean.replace('"priority": 5', '"priorty": null'),
      '7:5: runtime.priorty: Unknown field.',
    ],
    [
      'a key too high',
      clean.replace('"description"', '"command"'),
      '3:3: command: Unknown field. It belongs in "runtime".',
    ],
    [
      'a key too low',
      clean.replace('"priority"', '"requires"'),
      '7:5: runtime.requires: Unknown field. It belongs at the top level.',
    ],
    [
      "a key of Object's",
      clean.replace('"priority"', '"constructor"'),
      '7:5: runtime.constructor: Unknown field.',
    ],
    [
      '__proto__',
      clean.replace('"priority": 5', '"env": { "__proto__": "" }'),
      '7:14: runtime.env.__proto__: This name is reserved.',
    ],
    ['a missing key', clean.replace('"command": "/bin/guard",', ''), '4:3: runtime.command: Missing.'],
    [
      'a number in quotes',
      clean.replace('"priority": 5', '"Priority": "5"'),
      '7:5: runtime.Priority: Expected a number, but found a string. Write it without quotes.',
    ],
    ['a fraction', clean.replace(': 5', ': 0.5'), '7:5: runtime.priority: Expected a whole number'],
    ['a number out of range', clean.replace(': 5', ': 1001'), '7:5: runtime.priority: Must be at most 1000.'],
  ])('refuses %s, and says where', async (_, content, expected) => {
    const folder = folderWith({ [file]: content });
    const error = await errorOf(() => read(folder));
    expect(error.code).toBe('MANIFEST_INVALID');
    expect(error.message).toContain(`${join(folder, file)}:${expected}`);
  });

  const describeText = (text) => format.describe({ folder: '/ext', path: file, text })[0];

  it('gives programs the place and the extension, and lists several problems at once', async () => {
    const error = await errorOf(() => describeText(clean.replace('"command"', '"comand"')));
    expect(error.details).toEqual({ file, line: 5, column: 5, field: 'runtime.comand' });
    expect(error.extension).toBe('guard');
    expect(error.message.split('\n')).toHaveLength(2);
  });

  it('refuses every half-written file, under its name once that is whole', async () => {
    const named = clean.indexOf('"guard"') + '"guard"'.length;
    for (let length = 1; length < clean.length; length++) {
      const error = await errorOf(() => describeText(clean.slice(0, length)));
      expect(error.message).toContain('The file ends before the manifest does.');
      expect(error.extension).toBe(length >= named ? 'guard' : undefined);
    }
  });

  it('refuses absurd nesting without overflowing the stack', async () => {
    const error = await errorOf(() => describeText(`{ "name": "guard", "x": ${'['.repeat(500_000)}`));
    expect(error.message).toContain('Nested more than 64 levels deep.');
  });

  it('keeps a message short, and free of secrets and terminal codes', async () => {
    const messageOf = async (fields) =>
      (await errorOf(() => describeText(clean.replace('"priority": 5', fields)))).message;
    expect(await messageOf('"env": { "KEY": ["hunter2"] }')).not.toContain('hunter2');
    expect(await messageOf('"env": { "KEY": hunter2 }')).not.toContain('hunter2');
    expect(await messageOf('"\\u001b[2J\\u009b": 1')).toContain(
      'runtime."\\u001b[2J\\u009b": Unknown field.',
    );
    expect((await messageOf(`"${'k'.repeat(100_000)}": 1`)).length).toBeLessThan(500);
    expect(await messageOf(`"args": [${Array(1000).fill(1).join()}]`)).toMatch(/^(?:.*\n){5}And 995 more\.$/);
  });

  it('gives a descriptor or a placed error for any value in any field', () => {
    const fields = {
      root: ['name', 'version', 'runtime', 'provides', 'requires', 'files', 'contributes', 'hooks', 'skills'],
      runtime: ['command', 'args', 'env', 'intercepts', 'replaces', 'restart', 'inheritEnv', 'timeoutMillis'],
    };
    const outcomeOf = (manifest) => {
      try {
        return describeText(JSON.stringify(manifest)).dialect;
      } catch (error) {
        if (!(error instanceof PillionError)) throw error;
        return error.message;
      }
    };
    const field = fc.constantFrom(...fields.root, ...fields.runtime);
    fc.assert(
      fc.property(field, fc.oneof(fc.jsonValue(), fc.array(fc.string())), (key, value) => {
        const manifest = JSON.parse(clean);
        (fields.root.includes(key) ? manifest : manifest.runtime)[key] = value;
        expect(outcomeOf(manifest)).toMatch(new RegExp(`^(?:${dialect}$|${file}:1:\\d+: \\w)`));
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});
