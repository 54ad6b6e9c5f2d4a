import { expect, test } from 'vitest';
import { scratch } from '../support/extensions.js';
import { runExample } from './run.js';

test.each([
  [['--inspect'], /Running until Ctrl-C.*You said "thanks, see you tomorrow"/],
  [['--inspect', '--chat'], /\/quit/],
])('%j serves the inspector until Ctrl-C', async (args, running) => {
  const run = runExample('agent/main.mjs', args, { PATH: scratch() });
  const [, url] = await run.printed(/Inspector: (http:\/\/127\.0\.0\.1:\S+) /);
  await run.printed(running);
  const trace = await fetch(new URL('trace.ndjson', url));
  expect(await trace.text()).toContain('guard@1');

  run.child.kill('SIGINT');
  expect(await run.closed).toBe(0);
  expect(run.output.stderr).toBe('');
  expect(run.leftovers()).toEqual([]);
});

test('the activity of --inspect gives no warning', async ({ skip }) => {
  const run = runExample('agent/main.mjs', ['--inspect']);
  await run.printed(/Running until Ctrl-C.*You said "thanks, see you tomorrow"/);
  skip(!run.words().includes('/audit:report') && !process.env.CI, 'The audit needs python3.');
  const [, url] = await run.printed(/Inspector: (http:\/\/127\.0\.0\.1:\S+) /);
  const trace = await (await fetch(new URL('trace.ndjson', url))).text();
  expect(run.words()).toContain('Python has seen');
  expect(trace.split('\n').filter((line) => line.includes('"type":"warning"'))).toEqual([]);
});
