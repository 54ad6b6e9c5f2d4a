import { spawnSync } from 'node:child_process';
import { interleave, time } from './measure.mjs';
import { startPillion } from './subjects.mjs';

/** All of `createHost` and `start`, with the same extension on both sides. */
export default async function* confinedStart() {
  if (spawnSync('bwrap', ['--version']).error)
    return console.log('The sandbox is not measured: it needs bubblewrap.');
  const job = (options) => async () => {
    let started;
    const startMs = await time(async () => (started = await startPillion(options)));
    await started.stop();
    if (!started.pid) throw new Error('The extension has not started.');
    return [startMs];
  };
  const sandboxes = [true, { network: true }, false];
  const [confined, connected, baseline] = await interleave(
    24,
    sandboxes.map((sandbox) => job({ sandbox })),
  );
  yield { work: 'Confined start to ready', unit: 'ms', subject: confined, baseline };
  yield { work: 'Confined start, with the network', unit: 'ms', subject: connected, baseline };
}
