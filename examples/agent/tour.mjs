import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { standardHooks } from 'pillion';
import { describeHook, narrateStates, showReport } from './narration.mjs';

const steps = [
  { title: 'Start: each extension is a process', run: start },
  { title: 'One pinned turn, through every hook point', run: wholeTurn },
  { title: 'Edit the model in the middle of a stream', run: hotReload },
  { title: 'Break the guard, and reload', run: rollBack },
  { title: 'Kill the guard', run: crash },
];

/** The scripted run. Each step checks what it tells, and throws if it came out otherwise. */
export async function tour(demo) {
  const { terminal, signal } = demo;
  demo.ask = ({ message }) => {
    terminal.row('question', `${message} Yes (scripted)`, 'warn');
    return { value: true };
  };
  const narration = narrateStates(demo);
  try {
    for (const [index, { title, run }] of steps.entries()) {
      signal.throwIfAborted();
      terminal.heading(`${index + 1}. ${title}`);
      await run(demo);
    }
  } finally {
    narration.unsubscribe();
  }
}

async function start({ host }) {
  const { failed } = await host.start();
  if (failed.length > 0) throw Object.assign(new Error(), failed[0].error);
}

async function wholeTurn(demo) {
  const { host, terminal, playground } = demo;
  const reached = new Set();
  const hook = (point, result) => {
    reached.add(point);
    const input = point === 'input.receive' && `now "${result.payload.text}"`;
    terminal.row(point, input || describeHook(result), input || result?.by ? 'good' : 'dim');
  };
  // So short a limit that one turn is enough for a compaction.
  const session = demo.session('tour', { maxMessages: 4 });
  await session.open({ hook });
  await say(demo, 'pls write buy milk tmrw to todo.txt', { session, hook });
  session.close({ hook });

  const written = await readFile(join(playground.workspace, 'todo.txt'), 'utf8');
  assert.equal(written, 'buy milk tomorrow', 'The tool did not write the rewritten text.');
  assert.deepEqual(reached, new Set(Object.keys(standardHooks)), 'The turn missed a hook point.');
  terminal.row('result', `All ${reached.size} hook points were reached, and todo.txt says "${written}".`);
  if (!demo.hasPython) return;
  await host.flush();
  const { message } = await host.ui.invoke('/audit:report');
  assert.ok(message.includes(` ${reached.size} `), `The audit disagrees: ${message}`);
  terminal.row('/audit:report', message);
}

async function hotReload(demo) {
  const { host, terminal } = demo;
  const before = demo.extension('model');
  const guard = demo.extension('guard');
  const replaced = demo.next(({ extension, state }) => extension === 'model' && state === 'stopped');

  let words = 0;
  let report;
  // After its first words the reader waits for the reload. So the turn's second stream even begins after it.
  const interrupt = async () => {
    if (++words !== 2) return;
    terminal.row('edit', "model/index.mjs: 'Cheers!' becomes 'Ahoy!'", 'warn');
    await demo.changeSignOff('Cheers!', 'Ahoy!');
    report = await host.reload();
    showReport(report, terminal);
  };
  const old = await say(demo, 'read todo.txt', { afterWord: interrupt });
  assert.equal(report?.status, 'committed', 'The reload was not committed.');
  assert.ok(old.answer.endsWith('Cheers!'), 'The turn did not end on the old code.');
  await replaced;

  const next = await say(demo, 'read todo.txt');
  assert.ok(next.answer.endsWith('Ahoy!'), 'The next turn did not run the new code.');
  assert.notEqual(demo.extension('model').pid, before.pid, 'The model has no new process.');
  assert.equal(demo.extension('guard').pid, guard.pid, 'The guard was restarted for no reason.');
  terminal.row(
    'result',
    `That turn ended on generation ${old.generation}, the next ran on ${next.generation}. Only the model restarted.`,
  );
}

async function rollBack(demo) {
  const { host, terminal } = demo;
  const before = host.snapshot();
  terminal.row('edit', 'guard/pillion.json: "tool.before" becomes "tool.befor"', 'warn');
  const undo = await demo.breakGuard();
  const report = await host.reload();
  showReport(report, terminal);
  await undo();
  assert.equal(report.status, 'rolled-back', 'The broken edit was not rolled back.');
  assert.deepEqual(host.snapshot(), before, 'The rollback changed what runs.');
  await expectGuarded(demo);
  terminal.row('result', 'The same processes serve on, and the guard still guards. The edit is undone.');
}

async function crash(demo) {
  const { pid } = demo.extension('guard');
  demo.terminal.row('kill', `SIGKILL to pid ${pid}`, 'warn');
  await demo.kill('guard');
  await expectGuarded(demo);
  assert.equal(demo.extension('guard').restarts, 1, 'The guard was not restarted once.');
  demo.terminal.row('result', 'The call waited for the guard, which came back in a new process.');
}

async function expectGuarded({ host, terminal, signal }) {
  terminal.row('call', 'read_file on .env');
  const call = { name: 'read_file', arguments: '{"path":".env"}' };
  const result = await host.intercept('tool.before', call, { signal });
  terminal.row('tool.before', describeHook(result), 'good');
  assert.deepEqual([result.outcome, result.by], ['block', 'guard'], 'The guard did not block the call.');
}

function say(demo, input, { session = demo.session('aside'), hook, afterWord } = {}) {
  const { terminal, signal } = demo;
  terminal.row('you', input, 'bold');
  const view = {
    hook,
    tool: (name, result) => terminal.row(name, result),
    text(word) {
      terminal.stream('model', word, 'voice');
      return afterWord?.();
    },
  };
  return session.turn(input, view, signal);
}
