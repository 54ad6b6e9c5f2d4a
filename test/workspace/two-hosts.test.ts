import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { onInput, sdkExtension } from '../support/extensions.js';
import { place } from './places.js';

const changed = (...paths) => paths.map((path) => ({ path, reason: 'changed' }));

describe('an application that is open twice', () => {
  test.for(['neither', 'the second', 'both'])(
    "rewinds only the first's changes, after %s stopped",
    async (stopped) => {
      const here = place({ own: 'old', theirs: 'old' });
      const [first, second] = [here.host(), here.host()];
      const checkpoint = await first.workspace.checkpoint();
      for (const path of ['own', 'same']) await first.workspace.write(path, 'new');
      for (const path of ['theirs', 'same', 'docs/made']) await second.workspace.write(path, 'new');
      if (stopped !== 'neither') await second.host.stop();
      if (stopped === 'both') await first.host.stop();

      const { workspace } = stopped === 'both' ? here.host() : first;
      expect(await workspace.rewind(checkpoint)).toMatchObject({
        files: [{ path: 'own', action: 'restored' }],
        conflicts: changed('docs/made', 'same', 'theirs'),
      });
      expect(['own', 'theirs', 'same', 'docs/made'].map(here.text)).toEqual(['old', 'new', 'new', 'new']);
    },
  );

  test('rewinds what each of several restarts has written', async () => {
    const here = place();
    const killed = here.process(`await workspace.checkpoint(); await workspace.write('a', '');
      process.kill(process.pid, 'SIGKILL');`);
    await killed.ended;
    const stopped = here.host();
    await stopped.workspace.write('b', '');
    await stopped.host.stop();

    const { workspace } = here.host();
    await workspace.write('c', '');
    const { conflicts } = await workspace.rewind((await workspace.checkpoints())[0]);
    expect([conflicts, here.tree()]).toEqual([[], {}]);
  });

  test("leaves the second's state", async () => {
    const here = place();
    const notes = sdkExtension(
      'notes',
      `intercept: { 'input.receive': ({ text }, { state }) => state.set(text, 1).then(() => {}) }`,
      { runtime: { ...onInput, required: true, capabilities: ['state'] } },
    );
    const [first, second] = [here.host({}, [notes]), here.host({}, [notes])];
    await Promise.all([first.host.start(), second.host.start()]);
    const checkpoint = await first.workspace.checkpoint();
    await first.host.intercept('input.receive', { text: 'own' });
    await second.host.intercept('input.receive', { text: 'theirs' });
    expect(await first.workspace.rewind(checkpoint)).toMatchObject({
      state: [{ key: 'own' }],
      conflicts: [{ key: 'theirs', reason: 'changed' }],
    });
  });

  test("neither lists, drops nor crowds out the other's checkpoints", async () => {
    const here = place({ a: 'old', big: 'x'.repeat(100) });
    const [first, second] = [1, 2].map(() => here.host({ checkpoints: { keep: 1, maxBytes: 50 } }).workspace);
    const kept = await second.checkpoint();
    await second.write('a', 'new');
    await first.checkpoint();
    const latest = await first.checkpoint();
    expect(await first.checkpoints()).toEqual([latest]);
    await first.write('big', '');
    await first.checkpoint();
    await first.dropCheckpoints();

    expect([await first.checkpoints(), await second.checkpoints()]).toEqual([[], [kept]]);
    expect((await second.rewind(kept)).conflicts).toEqual(changed('big'));
    expect(here.text('a')).toBe('old');
  });
});

describe('workspaces within one another', () => {
  function nested() {
    const here = place({ 'web/app/count': '0', 'api/x': '', 'web2/x': '' });
    symlinkSync(join(here.root, 'web'), join(here.around, 'link'));
    const at = (folder) => here.host({}, [], { workspaceRoot: join(here.root, folder) });
    return { ...here, at };
  }

  test('lose no update, and never wait for each other in a circle', async () => {
    const here = nested();
    const ways = { '.': 'web/app/count', web: 'app/count', '../link': 'app/count', 'web/app': 'count' };
    await Promise.all(
      Object.entries(ways).map(async ([root, path]) => {
        const { workspace } = here.at(root);
        for (let round = 0; round < 8; round++)
          await workspace.exclusive(async (files) =>
            files.write(path, `${+(await files.readText(path)) + 1}`),
          );
      }),
    );
    expect([here.text('web/app/count'), readdirSync(here.leaseFolder)]).toEqual(['32', []]);
  });

  test.for([
    ['.', 'web/app'],
    ['web/app', '.'],
  ])('a run in %s keeps a host in %s waiting', async ([holding, waiting]) => {
    const here = nested();
    const [holder, waiter] = [here.at(holding), here.at(waiting)];
    const run = holder.workspace.beginRun();
    await holder.workspace.write('a', '');
    const write = waiter.workspace.write('b', '');
    expect(await waiter.seen('lease.waiting')).toMatchObject({ holderPid: process.pid });
    run.end();
    await write;
  });

  test('side by side do not wait, and a dead inner holder is replaced', async () => {
    const here = nested();
    mkdirSync(here.leaseFolder);
    const holder = here.process(
      `workspace.beginRun(); await workspace.write('a', ''); console.log('held'); await told();`,
      { workspaceRoot: join(here.root, 'web') },
    );
    await holder.line();
    for (const sibling of ['api', 'web2'].map(here.at)) {
      await sibling.workspace.write('a', '');
      expect(sibling.all('lease.waiting')).toEqual([]);
    }
    await holder.kill();
    await here.at('.').workspace.write('a', '');
    expect(readdirSync(here.leaseFolder)).toEqual([]);
  });
});
