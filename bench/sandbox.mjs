import { interleave, time } from './measure.mjs';
import { startPillion } from './subjects.mjs';

/** All of `createHost` and `start`, with the same extension on both sides. */
export default async function* confinedStart() {
  const job = (options) => async () => {
    let started;
    const startMs = await time(async () => (started = await startPillion(options)));
    await started.echo('x');
    await started.stop();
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
