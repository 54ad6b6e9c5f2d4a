import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { createHost } from '../../src/entries/index.js';
import { FakeSidecars, SimulatedClock } from '../../src/entries/testing.js';

// A command is a few letters. A guard looks for letters, and knows nothing of the runtime.
const letter = fc.constantFrom('a', 'b', 'c', 'd', 'e');
const sometimes = <T>(arbitrary: fc.Arbitrary<T>, oneIn: number) =>
  fc.oneof({ arbitrary, weight: 1 }, { arbitrary: fc.constant(undefined), weight: oneIn - 1 });

const guardArbitrary = fc.record({
  point: fc.constantFrom('tool.before', 'permission.decision', 'permission.decision', 'tool.after'),
  priority: fc.integer({ min: -2, max: 2 }),
  optional: sometimes(fc.constant(true), 4),
  refuses: sometimes(letter, 2),
  allows: sometimes(letter, 2),
  rewrites: fc.option(fc.tuple(letter, letter), { nil: undefined }),
  fault: sometimes(fc.tuple(letter, fc.constantFrom('crash', 'hang', 'nonsense', 'throw')), 3),
  starts: sometimes(fc.constantFrom('frozen', 'crashes'), 10),
});
type Guard = typeof guardArbitrary extends fc.Arbitrary<infer T> ? T : never;

const index = fc.nat(3);
const stepArbitrary = fc.oneof(
  {
    weight: 8,
    arbitrary: fc.record({
      call: fc.string({ unit: letter, minLength: 1, maxLength: 2 }),
      pinned: fc.boolean(),
    }),
  },
  fc.record({ edit: index, guard: guardArbitrary }),
  fc.record({ kill: index }),
  fc.record({ thaw: index }),
  fc.record({ wait: fc.constantFrom(100, 6_000) }),
);

/** The oracle: a guard that cannot answer for a command would not let it through either. */
const wouldRefuse = ({ refuses, fault }: Guard, command: string) =>
  [refuses, fault?.[0]].some((it) => it !== undefined && command.includes(it));

function scriptOf(guard: Guard) {
  const { point, priority, optional, refuses, allows, rewrites, fault, starts = 'normally' } = guard;
  const handler = (payload, { process, recheck }) => {
    const shown: string = point === 'tool.after' ? payload.result : JSON.parse(payload.arguments).command;
    const left = rewrites && !recheck ? shown.replaceAll(...rewrites) : shown;
    if (fault && (shown + left).includes(fault[0])) {
      if (fault[1] === 'throw') throw new Error('boom');
      if (fault[1] === 'crash') process.crash();
      return fault[1] === 'nonsense' ? { decision: 'maybe' } : new Promise(() => {});
    }
    const isPermission = point === 'permission.decision';
    if (refuses && (shown + left).includes(refuses)) return { decision: isPermission ? 'deny' : 'block' };
    const patch =
      point === 'tool.after' ? { result: left } : { arguments: JSON.stringify({ command: left }) };
    if (left !== shown) return { decision: 'replace', patch };
    return isPermission && allows && shown.includes(allows) ? { decision: 'allow' } : undefined;
  };
  const required = optional ? false : undefined;
  return { required, starts, runtime: { priority }, intercept: { [point]: handler } } as never;
}

// The simulated clock cannot tell that a module is being loaded, as the checker of schemas is at its first use.
beforeAll(async () => {
  await using host = createHost({ extensions: [], tools: { first: { run() {} } } });
  await host.start();
});

const seen = { ran: 0, refused: 0, rewritten: 0, skipped: 0, afterReload: 0 };

async function play(first: Guard[], forbidden: string, steps: object[]) {
  using fakes = new FakeSidecars();
  const clock = new SimulatedClock();
  const extensions = first.map((guard, n) => fakes.add({ name: `g${n}`, ...(scriptOf(guard) as object) }));
  /** Each extension's guard by the revision of its files, and the guards by generation. */
  const revisions = first.map((guard) => [guard, guard]);
  const generations: Guard[][] = [];
  const runs = new Map<string | undefined, string>();
  const host = createHost({
    extensions: extensions.map(({ path }) => path),
    launcher: fakes.launcher,
    clock,
    home: join(fakes.folder, 'home'),
    health: { intervalMs: 0 },
    tools: { bash: { run: ({ command }, { callId }) => (runs.set(callId, command), command) } },
    contributions: { tools: { permit: ({ args }) => !String(args.command).includes(forbidden) } },
  });
  const broken: string[] = [];
  host.events$.subscribe((event) => {
    if (event.type !== 'reload.finished' || event.report.status !== 'committed') return;
    const { generation, started } = event.report;
    const readsAll = event.cause === 'start' || event.cause === 'request';
    generations[generation] = extensions.map(({ name, processes }, n) =>
      started.includes(name)
        ? revisions[n]![processes.at(-1)!.revision]!
        : readsAll
          ? revisions[n]!.at(-1)!
          : generations[generation - 1]![n]!,
    );
  });
  const ended = new Map();
  host.events$.subscribe((event) => event.type === 'invoke.finished' && ended.set(event.callId, event));

  const finish = async <T>(work: Promise<T>) => {
    const state = { isDone: false };
    void work.finally(() => (state.isDone = true));
    await clock.advance(0);
    while (!state.isDone) if (!(await clock.next()) && !state.isDone) throw new Error('it hangs');
    return work;
  };
  const edit = (n: number, guard: Guard) => {
    revisions[n]!.push(guard);
    extensions[n]!.edit(scriptOf(guard));
  };

  async function call(caller: Pick<typeof host, 'invoke'>, command: string, callId: string) {
    const oldest = caller === host ? generations.length - 1 : 1;
    const result = await caller.invoke('tools', 'bash', { command }, { callId }).catch(() => undefined);
    const final = runs.get(callId);
    seen[final === undefined ? 'refused' : 'ran']++;
    if (final === undefined) return;
    const { generation, skipped = [] } = ended.get(callId);
    if (generation < oldest) broken.push(`"${command}" went to the guards of generation ${generation}`);
    const guards = generations[generation]!;
    seen.rewritten += Number(final !== command);
    seen.skipped += skipped.length;
    seen.afterReload += Number(generation > 1);
    for (const [n, guard] of guards.entries()) {
      const form = guard.point === 'tool.after' ? result?.content[0]?.text : final;
      const isExcused = guard.optional && skipped.some(({ extension }) => extension === `g${n}`);
      const neverStarted = guard.starts === 'crashes';
      if (form !== undefined && !isExcused && (neverStarted || wouldRefuse(guard, form)))
        broken.push(`"${command}" got past g${n} as "${form}"`);
    }
    const isAllowed = guards.some(
      ({ point, allows }) => point === 'permission.decision' && allows && final.includes(allows),
    );
    if (final.includes(forbidden) && !isAllowed) broken.push(`"${command}" got past permit as "${final}"`);
  }

  await finish(host.start());
  const pin = host.pin();
  const calls: Promise<void>[] = [];
  for (const step of steps as Record<string, never>[]) {
    const n = (step.edit ?? step.kill ?? step.thaw ?? 0) % extensions.length;
    const process = extensions[n]!.processes.at(-1);
    if ('call' in step) calls.push(call(step.pinned ? pin : host, step.call, String(calls.length)));
    else if ('kill' in step) process?.crash();
    else if ('thaw' in step) process?.thaw();
    else if ('wait' in step) await clock.advance(step.wait);
    else {
      await clock.advance(0);
      const before = revisions[n]!.at(-1)!;
      edit(n, step.guard);
      if ((await finish(host.reload())).status === 'rolled-back') edit(n, before);
    }
  }
  await finish(Promise.all(calls));
  await finish(host.stop());
  expect(broken).toEqual([]);
}

test(
  'nothing runs, or is handed back, that a guard would refuse in its final form',
  { timeout: process.env.PILLION_MODEL_RUNS ? 0 : 120_000 },
  async () => {
    const numRuns = Number(process.env.PILLION_MODEL_RUNS ?? 150);
    await fc.assert(
      fc.asyncProperty(
        fc.array(guardArbitrary, { minLength: 2, maxLength: 4 }),
        letter,
        fc.array(stepArbitrary, { minLength: 8, maxLength: 20 }),
        play,
      ),
      { seed: 1, numRuns },
    );
    // A runtime that refused everything would keep the rule too.
    expect(Object.entries(seen).filter(([, count]) => count < numRuns / 10)).toEqual([]);
  },
);
