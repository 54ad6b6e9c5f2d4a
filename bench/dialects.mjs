import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { createHost } from 'pillion';
import { productizeHooks } from 'pillion/productize';
import { echoTimes, interleave } from './measure.mjs';
import { startPillion } from './subjects.mjs';

const IN_FLIGHT = 64;

async function startPrompter(folder) {
  const path = fileURLToPath(new URL(`sidecars/${folder}`, import.meta.url));
  const host = createHost({ extensions: [path], hooks: productizeHooks });
  await host.start();
  return {
    async echo(prompt_text) {
      const payload = { run_id: 'run', job_id: 'job', prompt_text, batch_params: { mode: 'exec' } };
      return (await host.intercept('prompt.post_build', payload)).payload.prompt_text;
    },
    stop: () => host.stop(),
  };
}

/** The same subject, whose one echo is many at once. */
function inBursts(subject) {
  return {
    async echo(text) {
      const answers = await Promise.all(Array.from({ length: IN_FLIGHT }, () => subject.echo(text)));
      assert(answers.every((answer) => answer === text));
      return text;
    },
  };
}

/** Yields rows of { work, unit, subject, baseline }. */
export default async function* dialects() {
  const pair = [await startPrompter('productize'), await startPrompter('native-prompt')];
  const standard = await startPillion();
  const row = async (work, subjects, rounds, bytes, calls) => {
    const jobs = subjects.map((it) => echoTimes(it, bytes, calls));
    const [subject, baseline] = await interleave(rounds, jobs);
    return { work, unit: 'µs', subject, baseline };
  };
  try {
    yield await row('Productize hook, 200 B', pair, 80, 200, 200);
    yield await row('Productize hook, 16 KiB', pair, 40, 16 * 1024, 100);
    yield await row(`${IN_FLIGHT} Productize hooks at once`, pair.map(inBursts), 40, 200, 10);
    yield await row('Productize hook, 200 B, against input.receive', [pair[0], standard], 80, 200, 200);
  } finally {
    await Promise.all([...pair, standard].map((subject) => subject.stop()));
  }
}
