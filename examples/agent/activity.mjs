import { setTimeout as sleep } from 'node:timers/promises';
import { showReport } from './narration.mjs';

const PAUSE_MS = 2_500;

/** Gives the inspector something to show, until the demo's signal aborts. */
export async function keepBusy(demo) {
  const { host, terminal, signal } = demo;
  const session = demo.session('activity');
  let signOffs = ['Ahoy!', 'Cheers!'];

  const turn = (input) => async () => {
    terminal.row('you', input, 'bold');
    terminal.row('model', (await session.turn(input, {}, signal)).answer, 'voice');
  };
  const publish = async () => {
    await host.ui.invoke('/guard:settings');
    await host.ui.invoke(demo.hasPython ? '/audit:report' : '/rewriter:list');
  };
  const reload = async () => {
    await demo.changeSignOff(...signOffs);
    signOffs = signOffs.toReversed();
    showReport(await host.reload(), terminal);
  };
  const rollBack = async () => {
    const undo = await demo.breakGuard();
    showReport(await host.reload().finally(undo), terminal);
  };
  const crash = async () => {
    terminal.row('kill', 'the rewriter', 'warn');
    await demo.kill('rewriter');
  };

  const turns = [turn('thx, see you tmrw'), turn('pls write call home to todo.txt'), turn('read .env')];
  const round = [publish, ...turns, reload, ...turns, rollBack, ...turns, crash];
  for (let step = 0; ; step = (step + 1) % round.length) {
    // Someone at the inspector may have got in the way. That is no reason to stop.
    await round[step]().catch((error) => signal.aborted || terminal.error(error));
    await sleep(PAUSE_MS, undefined, { signal });
  }
}
