import { execFileSync } from 'node:child_process';
import { interleave, time } from './measure.mjs';
import { startFloor, startMcp, startPillion } from './subjects.mjs';

const starts = [startPillion, startFloor, startMcp];

/** Pillion's time is all of `createHost` and `start`: the manifest, the fingerprint and the watchdog too. */
export default async function* start() {
  const row = async (work, unit, rounds, measure) => {
    const job = (begin) => async () => {
      let subject;
      const startMs = await time(async () => (subject = await begin()));
      await subject.echo('x');
      const sample = measure(subject, startMs);
      await subject.stop();
      return [sample];
    };
    const [subject, baseline, mcp] = await interleave(rounds, starts.map(job));
    return { work, unit, subject, baseline, mcp };
  };
  yield await row('Sidecar start to ready', 'ms', 24, (_, startMs) => startMs);
  yield await row('Sidecar memory, resident', 'MiB', 8, ({ pid }) => residentMiB(pid));
}

function residentMiB(pid) {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' })) / 1024;
}
