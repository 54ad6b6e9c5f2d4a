import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { lockFile, lockLimits } from '../../src/storage/file-lock.js';
import { VersionedFile } from '../../src/storage/versioned-file.js';

let folder, path;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'pillion-storage-'));
  path = join(folder, 'count.json');
});

afterEach(() => {
  vi.useRealTimers();
  rmSync(folder, { recursive: true });
});

const counter = (onCorrupt = vi.fn()) =>
  new VersionedFile({
    path,
    formatVersion: 2,
    parse: (fields, version) => ({ count: Number(version === 1 ? fields.n : fields.count) }),
    onCorrupt,
  });
const increment = (current) => ({ count: (current?.count ?? 0) + 1 });

const held = () => join(`${path}.lock`, 'held');

/** The claim of a process on another machine, whose id says nothing here. */
function foreignClaim(silentMs) {
  mkdirSync(join(held(), '000000000000001-4194303-0-0'), { recursive: true });
  utimesSync(held(), new Date(), new Date(Date.now() - silentMs));
}

describe('the lock', () => {
  it('names the holder when the wait runs out, and leaves no claim of its own', async () => {
    foreignClaim(0);
    await expect(lockFile(path, { waitMs: 0 })).rejects.toMatchObject({
      failure: 'locked',
      message: expect.stringContaining('process 4194303'),
    });
    expect(readdirSync(`${path}.lock`)).toHaveLength(1);
  });

  it.each([lockLimits.staleMs + 1000, -3_600_000])(
    'goes to one waiter at a time after its holder was silent for %d ms',
    async (silentMs) => {
      foreignClaim(silentMs);
      await Promise.all(Array.from({ length: 12 }, () => counter().update(increment)));
      expect(await counter().read()).toEqual({ count: 12 });
    },
  );

  it('is kept fresh by its holder', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    const lock = await lockFile(path);
    const taken = statSync(held()).mtimeMs;
    vi.advanceTimersByTime(lockLimits.heartbeatMs);
    await expect.poll(() => statSync(held()).mtimeMs, { timeout: 30_000 }).not.toBe(taken);
    await lock.release();
    expect(vi.getTimerCount()).toBe(0);
  });

  it('tells its holder of its loss at the next heartbeat', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    const onLost = vi.fn();
    const lock = await lockFile(path, { onLost });
    rmSync(held(), { recursive: true });
    expect(lock.isHeld()).toBe(false);
    vi.advanceTimersByTime(lockLimits.heartbeatMs);
    await expect.poll(() => onLost.mock.calls, { timeout: 30_000 }).toHaveLength(1);
    await lock.release();
  });

  it('goes to a waiter before a holder that comes straight back', async () => {
    const first = await lockFile(path);
    const order: string[] = [];
    const take = async (name, options?) => {
      const lock = await lockFile(path, options);
      order.push(name);
      await lock.release();
    };
    const waiting = vi.fn(() => () => {});
    const waiter = take('waiter', { waiting });
    await expect.poll(() => waiting.mock.calls, { timeout: 30_000 }).toEqual([[process.pid]]);
    await first.release();
    await Promise.all([take('holder'), waiter]);
    expect(order).toEqual(['waiter', 'holder']);
  });

  it('ignores stray files', async () => {
    mkdirSync(`${path}.lock`);
    writeFileSync(join(`${path}.lock`, '.DS_Store'), '');
    await expect(counter().update(increment, { waitMs: 0 })).resolves.toBeUndefined();
  });

  it('once lost, lets its holder neither write nor release the next one', async () => {
    const stalled = await counter().begin();
    await stalled.stage({ count: -1 });
    utimesSync(join(`${path}.lock`, readdirSync(`${path}.lock`)[0]), 0, 0);
    const next = await counter().begin();
    await next.stage({ count: 1 });

    await expect(stalled.publish()).rejects.toMatchObject({ failure: 'lock-lost' });
    await expect(stalled.stage({ count: -2 })).rejects.toMatchObject({ failure: 'lock-lost' });
    await stalled.release();
    await next.publish();
    await next.release();
    expect(await counter().read()).toEqual({ count: 1 });
  });
});

describe('a versioned file', () => {
  it('hands an earlier format to the parser', async () => {
    writeFileSync(path, '{"formatVersion":1,"n":4}');
    await counter().update(increment);
    expect(await counter().read()).toEqual({ count: 5 });
  });

  it('starts an update over, on fresh content, after losing the lock', async () => {
    const change = vi.fn(increment).mockImplementationOnce((current) => {
      rmSync(`${path}.lock`, { recursive: true });
      writeFileSync(path, '{"formatVersion":2,"count":10}');
      return increment(current);
    });
    await counter().update(change);
    expect(await counter().read()).toEqual({ count: 11 });
  });

  it('releases the lock when a change throws', async () => {
    const change = () => {
      throw new Error('no');
    };
    await expect(counter().update(change)).rejects.toThrow('no');
    expect(readdirSync(`${path}.lock`)).toEqual([]);
  });

  it('takes broken UTF-8 for corruption, and quotes no content', async () => {
    writeFileSync(path, Buffer.from('{"formatVersion":2,"count":"\xff"}', 'latin1'));
    const onCorrupt = vi.fn();
    expect(await counter(onCorrupt).read()).toBeUndefined();
    expect(onCorrupt.mock.calls).toEqual([[{ problem: 'it is not valid JSON', keptAt: expect.any(String) }]]);
  });

  it('does not take a file that cannot be read for a corrupt one', async () => {
    mkdirSync(path);
    await expect(counter().read()).rejects.toMatchObject({ code: 'EISDIR' });
    expect(readdirSync(folder)).toEqual(['count.json']);
  });
});
