import { expect, test } from 'vitest';
import { runExample } from './run.js';

test('the gateway takes chat lines by a route, answers through its channel, and serves a method', async () => {
  const run = runExample('gateway/main.mjs');
  const [, authorization, origin] = await run.printed(/'authorization: (.+?)' (http:[^ ]+?)\/chat/);
  const ask = (path: string, body?: string, headers: Record<string, string> = { authorization }) =>
    fetch(origin + path, { method: 'POST', body, headers });

  expect((await ask('/chat/ann', '/remember Tea is at five')).status).toBe(204);
  await ask('/chat/bob', 'tea');
  await run.printed(/to ann: Noted\. webhook: to bob: Tea is at five/);
  expect(await (await ask('/rpc/notes.count')).json()).toEqual({ ok: true, payload: 1 });
  for (const path of ['/chat/eve', '/rpc/notes.count']) expect((await ask(path, '', {})).status).toBe(401);

  run.child.kill('SIGINT');
  expect([await run.closed, run.output.stderr]).toEqual([0, '']);
});
