import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const dist = join(import.meta.dirname, '../../dist');

test('each bundle points to a file that has the licence of every package inside it', () => {
  const bundles = readdirSync(dist, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.m?js$/.test(name))
    .map((name) => ({ name, code: readFileSync(join(dist, name), 'utf8') }))
    .filter(({ code }) => code.includes('\n// node_modules/'));
  expect(bundles.map(({ name }) => name)).toEqual(
    expect.arrayContaining([
      join('entries', 'sdk.js'),
      join('adapters', 'openclaw.mjs'),
      join('chunks', 'host.js'),
    ]),
  );
  for (const { name, code } of bundles) {
    const [, file] = /others in here, see (\S+)/.exec(code) ?? [];
    expect(file, `${name} names no licences.`).toBeDefined();
    const notices = readFileSync(join(dist, dirname(name), file), 'utf8');
    const inside = new Set(code.match(/(?<=^\/\/ (?:\S+\/)?node_modules\/)(?:@[^/]+\/)?[^/]+/gm));
    expect([...inside].filter((id) => !new RegExp(`^${id} \\d`, 'm').test(notices))).toEqual([]);
    expect(notices).toContain('Copyright');
  }
});
