import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { createHost } from '../../src/host/create-host.js';
import { mergeRunSettings, resolveRunSettings } from '../../src/ports/run-settings.js';

const resolved = (host, entry) => resolveRunSettings(mergeRunSettings(host, entry));

test('an extension is eager, unconfined and unlimited unless it is set otherwise', () => {
  expect(resolved({}, {})).toEqual({ activation: 'eager', idleMs: 300_000, sandbox: false, limits: {} });
});

test("an entry's limits stand over the host's one by one, and its sandbox as a whole", () => {
  const host = { idleMs: 5, sandbox: { network: true }, limits: { memoryMb: 64, callMs: 9, startMs: 7 } };
  const entry = { sandbox: true, limits: { memoryMb: 128, callMs: false, startMs: undefined } };
  expect(resolved(host, entry)).toEqual({
    activation: 'eager',
    idleMs: 5,
    sandbox: { read: [], write: [], network: false },
    limits: { memoryMb: 128, startMs: 7 },
  });
});

test('the paths of a sandbox become absolute', () => {
  expect(resolved({}, { sandbox: { read: ['~/notes', '~x'], write: ['./out'] } }).sandbox).toEqual({
    read: [join(homedir(), 'notes'), resolve('~x')],
    write: [resolve('out')],
    network: false,
  });
});

test.each([
  [{ activation: 'lazy' }, /activation.*on-demand/],
  [{ sandbox: 'yes' }, /sandbox: expected true, false or/],
  [{ sandbox: { netwrok: true } }, /sandbox.*network/],
  [{ limits: { memory: 64 } }, /limits.*memoryMb/],
  [{ limits: { memoryMb: 256 * 1024 * 1024 } }, /limits\.memoryMb: expected a whole number of MiB/],
  [{ limits: { concurrentCalls: 0 } }, /limits\.concurrentCalls/],
])('%j is refused, for a host and for an entry', (settings, message) => {
  expect(() => createHost({ extensions: [], ...settings })).toThrow(message);
  expect(() => createHost({ extensions: [{ path: '.', ...settings }] })).toThrow(message);
});
