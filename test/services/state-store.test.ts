import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { PillionError } from '../../src/base/errors.js';
import { MiB } from '../../src/base/limits.js';
import { StateStore } from '../../src/features/state/store.js';
import { stateLimits } from '../../src/features/state/values.js';
import { LockedFile } from '../../src/storage/locked-file.js';

function setUp() {
  const root = mkdtempSync(join(tmpdir(), 'pillion-state-'));
  const folder = join(root, 'state');
  const reports: PillionError[] = [];
  const stores: StateStore[] = [];
  onTestFinished(async () => {
    await Promise.all(stores.map((store) => store.close()));
    rmSync(root, { recursive: true });
  });
  const newHost = () => {
    const store = new StateStore({ folder, report: (error) => reports.push(error) });
    stores.push(store);
    return {
      close: () => store.close(),
      open: (version, migrate?, { id = 'notes', signal = new AbortController().signal } = {}) =>
        store.open(id, version, { migrate, signal }),
    };
  };
  const file = () =>
    join(
      folder,
      readdirSync(folder).find((name) => name.endsWith('.json'))!,
    );
  return { folder, reports, newHost, host: newHost(), file };
}

/** A host that serves version 1, with `{ n: 1 }` stored. */
async function withState() {
  const context = setUp();
  const old = await context.host.open(1);
  old.commit();
  await old.set('n', 1);
  return { ...context, old };
}

/** Starts a write, and resolves when it says that it waits. */
async function heldWrite(handle, key, value) {
  const ended = vi.fn();
  let done!: Promise<void>;
  await new Promise<void>((resolve) => {
    done = handle.set(key, value, { waiting: () => (resolve(), ended) });
    done.catch(() => {});
  });
  return { done, ended };
}

/** A migration that never ends. */
function hanging() {
  let migrate;
  const started = new Promise<void>((resolve) => (migrate = () => new Promise(() => resolve())));
  return { migrate, started };
}

const timesTen = async (values) => ({ n: values.n * 10 });
const withCode = (code, text = '') => ({ code, extension: 'notes', message: expect.stringContaining(text) });

describe('values', () => {
  it('creates nothing until something is written', async () => {
    const { host, folder } = setUp();
    const state = await host.open(3);
    state.commit();
    expect([await state.get('a'), await state.keys()]).toEqual([undefined, []]);
    await host.close();
    expect(existsSync(folder)).toBe(false);
  });

  it('keeps them for the next host, in a private file with both versions', async () => {
    const { old, newHost, file } = await withState();
    await Promise.all([old.set('list', [null, 'é\ud800']), old.delete('n'), old.delete('never set')]);
    expect(await (await newHost().open(1)).get('list')).toEqual([null, 'é\ud800']);
    expect(JSON.parse(readFileSync(file(), 'utf8'))).toEqual({
      formatVersion: 1,
      extension: 'notes',
      schemaVersion: 1,
      values: { list: [null, 'é\ud800'] },
    });
    expect(statSync(file()).mode & 0o777).toBe(0o600);
  });

  it('keeps ids apart on any file system, and inside the folder', async () => {
    const { host, folder } = setUp();
    const ids = ['notes', 'Notes', '../notes', '.._notes', 'x'.repeat(500)];
    for (const id of ids) await (await host.open(1, undefined, { id })).set('id', id);
    for (const id of ids) expect(await (await host.open(1, undefined, { id })).get('id')).toBe(id);
    const names = readdirSync(folder).filter((name) => name.endsWith('.json'));
    expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(ids.length);
  });

  it('takes the names of Object.prototype as ordinary keys, through a migration too', async () => {
    const { old, host } = await withState();
    expect([await old.get('__proto__'), await old.get('toString')]).toEqual([undefined, undefined]);
    await Promise.all([old.set('__proto__', { a: 1 }), old.set('toJSON', 2)]);
    const next = await host.open(2, async (values) => values);
    next.commit();
    expect(await next.keys()).toEqual(['n', '__proto__', 'toJSON']);
    expect(await next.get('__proto__')).toEqual({ a: 1 });
  });

  it('swaps by JSON equality, and tells null from nothing', async () => {
    const { old } = await withState();
    expect(await old.swap('k', null, 1)).toStrictEqual({ swapped: false });
    expect(await old.swap('k', undefined, null)).toEqual({ swapped: true });
    expect(await old.swap('k', undefined, 1)).toEqual({ swapped: false, current: null });
    await old.set('k', { a: 1, b: 2 });
    const rivals = await Promise.all([
      old.swap('k', { b: 2, a: 1 }, 'first'),
      old.swap('k', { a: 1, b: 2 }, 'second'),
    ]);
    expect(rivals).toEqual([{ swapped: true }, { swapped: false, current: 'first' }]);
  });

  it('holds exactly 1 MiB, and refuses only the write that goes over', async () => {
    const { old } = await withState();
    const room = MiB - '{"n":1,"big":""}'.length;
    const [over, small] = await Promise.allSettled([
      old.set('big', `é${'x'.repeat(room - 1)}`),
      old.set('n', 2),
    ]);
    expect(over).toMatchObject({ reason: withCode('LIMIT_EXCEEDED', `${MiB + 1} bytes`) });
    expect(small.status).toBe('fulfilled');
    expect(await old.keys()).toEqual(['n']);
    await old.set('big', 'x'.repeat(room));
    await expect(old.set('n', 10)).rejects.toMatchObject(withCode('LIMIT_EXCEEDED'));
  });

  it('refuses what JSON cannot hold', async () => {
    const { old } = await withState();
    for (const value of [undefined, 1n]) {
      await expect(old.set('n', value)).rejects.toMatchObject(withCode('INVALID_PARAMS', '"n"'));
    }
    expect(await old.get('n')).toBe(1);
  });

  it('writes concurrent changes to disk once, in order, and bounds how many wait', async () => {
    const { old } = await withState();
    const stage = vi.spyOn(LockedFile.prototype, 'stage');
    onTestFinished(() => stage.mockRestore());
    const writes = Array.from({ length: stateLimits.queuedWrites }, (_, n) => old.set('n', n));
    await expect(old.set('n', -1)).rejects.toMatchObject(withCode('LIMIT_EXCEEDED', 'waiting'));
    await Promise.all(writes);
    expect(stage).toHaveBeenCalledOnce();
    expect(await old.get('n')).toBe(stateLimits.queuedWrites - 1);
  });

  it('fails a write that the disk refuses, and takes the next', async () => {
    const { old } = await withState();
    const stage = vi.spyOn(LockedFile.prototype, 'stage').mockRejectedValueOnce(new Error('ENOSPC'));
    onTestFinished(() => stage.mockRestore());
    await expect(old.set('n', 2)).rejects.toMatchObject(withCode('STATE_UNAVAILABLE', 'ENOSPC'));
    await old.set('m', 3);
    expect(await old.get('n')).toBe(1);
  });
});

describe.each(['the same host', 'another host'])('a migration in %s', (where) => {
  const isSameHost = where === 'the same host';
  const start = async () => {
    const context = await withState();
    return { ...context, migrator: isSameHost ? context.host : context.newHost() };
  };

  it("holds old writes, answers old reads, and on commit merges the writes, unless they are another host's", async () => {
    const { old, migrator, file } = await start();
    const migrate = vi.fn(timesTen);
    const next = await migrator.open(2, migrate);
    expect(migrate).toHaveBeenCalledExactlyOnceWith({ n: 1 }, 1);
    const writes = [await heldWrite(old, 'n', 2), await heldWrite(old, 'n', 3)];
    expect([await old.get('n'), await next.get('n')]).toEqual([1, 10]);
    expect(writes[0].ended).not.toHaveBeenCalled();

    next.commit();
    expect(JSON.parse(readFileSync(file(), 'utf8'))).toMatchObject({ schemaVersion: 2, values: { n: 10 } });
    next.rollback();
    for (const { done, ended } of writes) {
      expect(await done.catch(({ code }) => code)).toBe(isSameHost ? undefined : 'STATE_SCHEMA_CHANGED');
      expect(ended).toHaveBeenCalledTimes(isSameHost ? 2 : 1);
    }
    expect(await next.swap('n', isSameHost ? 30 : 10, 11)).toEqual({ swapped: true });
  });

  it("lets old writes proceed on rollback, and never the new handle's", async () => {
    const { old, migrator } = await start();
    const next = await migrator.open(2, timesTen);
    const [oldWrite, newWrite] = [await heldWrite(old, 'n', 2), await heldWrite(next, 'n', 20)];
    next.rollback();
    next.commit();
    await oldWrite.done;
    await expect(newWrite.done).rejects.toMatchObject(withCode('FENCED'));
    expect(await old.get('n')).toBe(2);
  });

  it('copies every write that was acknowledged, also under a steady load', async () => {
    const { old, migrator } = await start();
    let [acknowledged, last] = [1, Infinity];
    const load = (async () => {
      while (acknowledged < last) await old.set('n', acknowledged + 1).then(() => acknowledged++);
    })().catch((error) => error);
    const next = await migrator.open(2, timesTen);
    next.commit();
    last = acknowledged + 3;
    expect((await load)?.code).toBe(isSameHost ? undefined : 'STATE_SCHEMA_CHANGED');
    expect(await next.get('n')).toBe(acknowledged * 10);
  });

  it.each([
    ['rollback', 1, 10],
    ['commit', 2, 100],
  ])('makes a second one wait for its %s', async (ending, from, result) => {
    const { host, migrator } = await start();
    const first = await host.open(2, timesTen);
    const migrate = vi.fn(timesTen);
    const second = migrator.open(3, migrate);
    await (await migrator.open(1)).keys();
    expect(migrate).not.toHaveBeenCalled();
    first[ending]();
    expect(await (await second).get('n')).toBe(result);
    expect(migrate).toHaveBeenCalledExactlyOnceWith(expect.anything(), from);
  });

  it('is not repeated by an open that waited for it', async () => {
    const { host, migrator } = await start();
    const first = await host.open(2, timesTen);
    const second = migrator.open(2, timesTen);
    await (await migrator.open(1)).keys();
    first.commit();
    expect(await (await second).get('n')).toBe(10);
  });

  it('can be aborted while it waits for another', async () => {
    const { host, migrator, old } = await start();
    const first = await host.open(2, timesTen);
    const controller = new AbortController();
    const second = migrator.open(3, timesTen, { signal: controller.signal });
    await old.keys();
    controller.abort();
    await expect(second).rejects.toMatchObject({ code: 'ABORTED' });
    first.rollback();
    await old.set('n', 2);
  });
});

describe('a migration', () => {
  const timeout = new PillionError('CALL_TIMEOUT', { message: 'No answer', hint: '', extension: 'notes' });

  it.each([
    ['is missing', undefined, withCode('STATE_MIGRATION_FAILED', 'from schema version 1 to 2')],
    ['throws', () => Promise.reject(new Error('no luck')), withCode('STATE_MIGRATION_FAILED', 'no luck')],
    ['throws a PillionError', () => Promise.reject(timeout), withCode('CALL_TIMEOUT')],
    ['returns a list', async () => [], withCode('STATE_MIGRATION_FAILED', 'an object')],
    ['returns too much', async () => ({ big: 'x'.repeat(MiB) }), withCode('STATE_MIGRATION_FAILED', '1 MiB')],
  ])('that %s changes nothing', async (_, migrate, error) => {
    const { host, old } = await withState();
    await expect(host.open(2, migrate)).rejects.toMatchObject(error);
    expect(await old.swap('n', 1, 2)).toEqual({ swapped: true });
  });

  it('that hangs is ended by the signal', async () => {
    const { host, old } = await withState();
    const { migrate, started } = hanging();
    const controller = new AbortController();
    const opening = host.open(2, migrate, { signal: controller.signal });
    await started;
    const write = await heldWrite(old, 'n', 2);
    controller.abort(timeout);
    await expect(opening).rejects.toBe(timeout);
    await write.done;
  });

  it('leaves the old values to the replaced process, but not to another host', async () => {
    const { host, old, newHost } = await withState();
    const elsewhere = await newHost().open(1);
    (await host.open(2, async (values) => Object.assign(values, { n: 10 }))).commit();
    expect(await old.get('n')).toBe(1);
    await expect(elsewhere.get('n')).rejects.toMatchObject(withCode('STATE_SCHEMA_CHANGED'));
  });

  it('that lost its lock reports at commit, and overwrites nothing', async () => {
    const { host, old, file, reports } = await withState();
    const next = await host.open(2, timesTen);
    rmSync(`${file()}.lock`, { recursive: true });
    await old.set('n', 2);
    next.commit();
    await expect(next.get('n')).rejects.toMatchObject(withCode('STATE_SCHEMA_CHANGED'));
    expect(reports).toMatchObject([withCode('STATE_MIGRATION_FAILED', 'taken away')]);
    expect(await old.get('n')).toBe(2);
  });
});

describe('the very first write, between open and commit of a new schema', () => {
  async function staged() {
    const { host } = setUp();
    const old = await host.open(1);
    old.commit();
    const next = await host.open(2);
    return { old, next, write: await heldWrite(old, 'n', 1) };
  }

  it('stays out of the new state, and is refused, if there is no migration', async () => {
    const { next, write } = await staged();
    next.commit();
    await expect(write.done).rejects.toMatchObject(withCode('STATE_SCHEMA_CHANGED', 'has no migration'));
    expect(await next.swap('n', undefined, 5)).toEqual({ swapped: true });
  });

  it('proceeds on rollback', async () => {
    const { old, next, write } = await staged();
    next.rollback();
    await write.done;
    expect(await old.get('n')).toBe(1);
  });

  it.each([
    ['read', (state) => state.keys()],
    ['write', (state) => state.set('m', 0)],
  ])('is migrated at the first %s after commit, when another host made it', async (_, use) => {
    const { host, newHost } = setUp();
    const migrate = vi.fn(timesTen);
    const [old, next] = [await newHost().open(1), await host.open(2, migrate)];
    await old.set('n', 1);
    expect(await next.keys()).toEqual([]);
    await old.set('n', 2);
    next.commit();
    await Promise.all([use(next), use(next)]);
    expect(await next.get('n')).toBe(20);
    expect(migrate).toHaveBeenCalledOnce();
    await expect(old.set('n', 3)).rejects.toMatchObject(withCode('STATE_SCHEMA_CHANGED'));
  });

  it('is not migrated back by the process that a downgrade replaces', async () => {
    const { host } = setUp();
    const replaced = await host.open(2, timesTen);
    replaced.commit();
    (await host.open(1)).commit();
    await expect(replaced.set('n', 1)).rejects.toMatchObject(withCode('STATE_SCHEMA_CHANGED'));
  });
});

describe('a file that cannot be used', () => {
  it.each(['', '{"formatVersion":1,"schemaV', 'null', '{"formatVersion":1,"schemaVersion":1,"values":[]}'])(
    'is set aside and reported once: %j',
    async (content) => {
      const { old, newHost, file, reports } = await withState();
      writeFileSync(file(), content);
      await Promise.all([old.keys(), old.set('m', 2), newHost().open(1), old.get('n')]);
      expect(reports).toMatchObject([withCode('STATE_CORRUPT')]);
      expect(await old.keys()).toEqual(['m']);

      writeFileSync(file(), 'again');
      await old.keys();
      const kept = reports.map((error) => readFileSync(error.details!.keptAt as string, 'utf8'));
      expect(kept).toEqual([content, 'again']);
    },
  );

  it('is refused and left alone if its format is newer', async () => {
    const { old, host, file, reports } = await withState();
    writeFileSync(file(), '{"formatVersion":2}');
    for (const use of [() => host.open(1), () => old.get('n'), () => old.set('n', 2)]) {
      await expect(use()).rejects.toMatchObject(withCode('STATE_UNAVAILABLE', 'format version 2'));
    }
    expect([readFileSync(file(), 'utf8'), reports]).toEqual(['{"formatVersion":2}', []]);
  });
});

describe('close', () => {
  it('rolls back, finishes the writes under way, and refuses more', async () => {
    const { host, old, file } = await withState();
    const next = await host.open(2, timesTen);
    const write = await heldWrite(old, 'n', 2);
    await host.close();
    next.commit();
    expect(JSON.parse(readFileSync(file(), 'utf8'))).toMatchObject({ schemaVersion: 1, values: { n: 2 } });
    expect(readdirSync(`${file()}.lock`)).toEqual([]);
    await write.done;
    await expect(old.set('n', 3)).rejects.toMatchObject({ code: 'HOST_STOPPED' });
    await expect(host.open(1)).rejects.toMatchObject({ code: 'HOST_STOPPED' });
  });

  it('ends a migration that is still running', async () => {
    const { host, file } = await withState();
    const { migrate, started } = hanging();
    const opening = host.open(2, migrate).catch((error) => error);
    await started;
    await host.close();
    expect(await opening).toMatchObject({ code: 'HOST_STOPPED' });
    expect(readdirSync(`${file()}.lock`)).toEqual([]);
  });

  it("does not wait out another host's migration", async () => {
    const { host, old, newHost } = await withState();
    await newHost().open(2, timesTen);
    const write = await heldWrite(old, 'n', 2);
    await host.close();
    await expect(write.done).rejects.toMatchObject({ code: 'HOST_STOPPED' });
  });
});
