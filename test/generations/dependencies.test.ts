import { expect, test } from 'vitest';
import { rejection, startedHost, testHost } from '../support/hosts.js';
import { history, linked, puppet, say } from './puppet.js';

const chain = () => ({
  top: puppet('top', { top: linked('top', 'middle') }),
  middle: puppet('middle', { top: linked('middle', 'base') }),
  base: puppet('base', { top: linked('base') }),
});
const oneByOne = (keys: string[], ...phases: string[]) =>
  keys.flatMap((key) => phases.map((phase) => `${key} ${phase}`));

test.each(['release', 'drain limit', 'stop'])(
  'dependencies start first and stop last, on %s, whatever the order of the list',
  async (how) => {
    const { top, middle, base } = chain();
    const made = await startedHost(
      [top, middle, base],
      how === 'drain limit' ? { timeouts: { drainMs: 20 } } : {},
    );
    const keys = ['base@1', 'middle@2', 'top@3'];
    expect(history(made, 'initializing', 'ready')).toEqual(oneByOne(keys, 'initializing', 'ready'));

    if (how === 'drain limit') made.host.pin();
    await (how === 'stop' ? made.host.stop() : made.host.reload({ extensions: [] }));
    await made.seen('sidecar.state', ({ key, state }) => key === 'base@1' && state === 'stopped');
    expect(history(made, 'draining', 'stopped')).toEqual(oneByOne(keys.toReversed(), 'draining', 'stopped'));
  },
);

test('a change restarts the dependents, and not the dependencies', async () => {
  const { top, middle, base } = chain();
  const { host } = await startedHost([top, middle, base]);
  middle.become('middle2');
  expect((await host.reload({ dryRun: true })).restart).toEqual([
    { id: 'top', why: 'dependency' },
    { id: 'middle', why: 'files' },
  ]);
  expect((await host.reload()).started).toEqual(['middle', 'top']);
  expect((await host.reload({ force: ['base'] })).started).toEqual(['base', 'middle', 'top']);
  expect((await host.reload()).status).toBe('unchanged');
});

test('a cycle, a missing dependency and a failing one are named, and roll back', async () => {
  const { top, middle, base } = chain();
  const { host } = await startedHost([top, middle, base]);
  const cause = async (options = {}) => {
    const { status, failed } = await host.reload(options);
    expect(status).toBe('rolled-back');
    return failed[0]?.error;
  };
  const missing = await cause({ extensions: [top.path, middle.path] });
  expect(missing).toMatchObject({ code: 'DEPENDENCY_MISSING', extension: 'middle' });

  base.remanifest({}, linked('base', 'top'));
  const cycle = await cause();
  expect(cycle?.code).toBe('DEPENDENCY_CYCLE');
  for (const id of ['top', 'middle', 'base']) expect(cycle?.message).toContain(id);

  base.breakManifest();
  expect(await cause()).toMatchObject({ code: 'MANIFEST_INVALID', extension: 'base' });
  base.remanifest();
  base.breakCode();
  expect(await cause()).toMatchObject({ code: 'EXTENSION_EXITED', extension: 'base' });
  expect(await say(host)).toBe('hi base1 middle1 top1');
});

test('what a required extension needs is required', async () => {
  const { top, middle, base } = chain();
  base.breakCode();
  const { failed } = (await startedHost([top, middle, base])).report;
  expect(failed.map(({ error }) => error.code)).toEqual([
    'DEPENDENCY_FAILED',
    'DEPENDENCY_FAILED',
    'EXTENSION_EXITED',
  ]);
  const { host } = testHost([{ path: top.path, required: true }, middle, base]);
  expect(await rejection(host.start())).toMatchObject({ code: 'EXTENSION_EXITED', extension: 'base' });
});

test('an optional dependency that hangs holds a required extension up only for the grace', async () => {
  const { requires } = linked('guard', 'slow');
  const guard = puppet('guard', {
    runtime: { required: true },
    top: { requires: requires.map((it) => ({ ...it, optional: true })) },
  });
  const slow = puppet('slow', { gated: true, top: linked('slow') });
  const made = await startedHost([guard, slow], { parallelStarts: 1, timeouts: { graceMs: 20 } });
  expect(history(made, 'initializing')).toEqual(['slow@1 initializing', 'guard@2 initializing']);
  expect(made.report.started).toEqual(['guard']);
});
