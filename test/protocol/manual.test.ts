import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { wireReasons } from '../../src/protocol/rpc/wire-errors.js';
import { onInput, plainExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { needs } from '../support/programs.js';

const manual = readFileSync(join(import.meta.dirname, '../../docs/reference/protocol.md'), 'utf8');

test('the manual names every error reason', () => {
  expect(Object.keys(wireReasons).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

test("the manual's sidecar runs", async () => {
  needs('python3');
  const shout = plainExtension('shout', '', {
    runtime: { ...onInput, command: 'python3', args: ['shout.py'], required: true },
  });
  shout.write('shout.py', /```python\n(.*?)```/s.exec(manual)![1]!);
  const { host } = await startedHost([shout]);
  expect((await host.intercept('input.receive', { text: 'hi' })).payload.text).toBe('HI');
});
