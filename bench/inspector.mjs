import assert from 'node:assert/strict';
import { once } from 'node:events';
import { inspect } from 'pillion/inspect';
import { WebSocket } from 'ws';
import { echoTimes, interleave } from './measure.mjs';
import { startPillion } from './subjects.mjs';

const cases = [
  ['Intercept, page open', {}, 200],
  ['Intercept, every call recorded', { callsPerSecond: 100_000 }, 200],
  ['Intercept, 16 KiB, payloads captured', { payloads: true }, 16 * 1024],
];

/** Both sides are one host and one sidecar, so that they differ in nothing but the inspector. */
export default async function* inspector() {
  const subject = await startPillion();
  try {
    for (const [work, options, bytes] of cases) {
      // A round outlasts a batch, so that serializing and sending happen during the calls.
      const job = echoTimes(subject, bytes, bytes > 200 ? 600 : 2000);
      const [attached, baseline] = await interleave(24, [() => watched(subject.host, options, job), job]);
      yield { work, unit: 'µs', subject: attached, baseline };
    }
  } finally {
    await subject.stop();
  }
}

/** Runs the job with a socket that takes all that the page would. */
async function watched(host, options, job) {
  const { url, close } = await inspect(host, options);
  const page = new WebSocket(new URL('socket', url));
  let sawCalls = false;
  page.on('message', (data) => (sawCalls ||= data.includes('"intercept.finished"')));
  await once(page, 'open');
  const samples = await job();
  await close();
  assert(sawCalls);
  return samples;
}
