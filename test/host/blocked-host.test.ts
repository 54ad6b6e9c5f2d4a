import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { onInput, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

test("a guard's answer counts although the host was blocked past its deadline", async () => {
  const guard = sdkExtension(
    'guard',
    `intercept: { 'input.receive'() {
       while (!existsSync('.blocked'));
       setImmediate(() => writeFileSync('.answered', ''));
       return { decision: 'block' };
     } }`,
    {
      before: `import { existsSync, writeFileSync } from 'node:fs';`,
      runtime: { ...onInput, timeoutMillis: 1_000 },
    },
  );
  const { host } = await startedHost([guard]);
  const result = host.intercept('input.receive', { text: 'hi' });
  await setImmediate();
  await setImmediate();
  guard.write('.blocked', '');
  block(1_200);
  for (let tries = 0; tries < 200 && !existsSync(join(guard.path, '.answered')); tries++) block(50);
  expect(await result).toMatchObject({ outcome: 'block', skipped: [] });
});
