import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ProductizePeer } from '../../src/dialects/productize/peer.js';
import type { Loose } from '../host/puppet.js';
import { folder } from './driver.js';
import { productizeExtension, startedProductizeHost } from './peer.js';

const fixtures = process.env.PILLION_FIXTURES && join(process.env.PILLION_FIXTURES, 'productize');
if (!fixtures)
  console.warn('Skipped: the replay of Host API and review frames. PILLION_FIXTURES is not set.');

/** Writes what the recorded extension wrote after each frame of the host's. */
const player = (lines: Loose[]) => `
  import { appendFileSync } from 'node:fs';
  import { createInterface } from 'node:readline';
  const lines = ${JSON.stringify(lines)};
  createInterface({ input: process.stdin }).on('line', (line) => {
    appendFileSync('frames.log', line + '\\n');
    lines.shift();
    while (lines[0]?.from === 'extension') console.log(JSON.stringify(lines.shift().frame));
  });`;

/** The recorded host made these numbers up. */
const withoutCounters = (frames: unknown) =>
  JSON.parse(
    JSON.stringify(frames, (key, value) => (key === 'seq' || key === 'invocation_id' ? typeof value : value)),
  );

test
  .skipIf(!fixtures)
  .each([
    'ts-host-api',
    'go-qa-workflow',
    'go-sdk-extension',
    'ts-review-provider',
    'go-review-provider',
    'ts-errors',
    'go-errors',
  ])('the host sends what the recorded one did in %s', async (name) => {
  const { root, write } = folder();
  const text = readFileSync(join(fixtures!, `${name}.ndjson`), 'utf8').replaceAll('"/workspace', `"${root}`);
  const lines = handshakeFirst(
    text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  );
  const recorded = lines.flatMap(({ from, frame }) => (from === 'host' ? frame : []));
  const requests = recorded.filter(({ method }) => method);
  const { extension: identity, granted_capabilities: capabilities, runtime } = requests[0].params;
  const { registered_review_providers: providers = [], supported_hook_events: hooks = [] } =
    lines[1].frame.result;

  const extension = productizeExtension(identity.name, '', {
    capabilities,
    hooks: hooks.map((event: string) => ({
      event,
      required: requests.some(({ params: { hook } }) => hook?.event === event && hook.required),
    })),
    top: {
      extension: { ...identity, source: undefined, description: name, min_productize_version: '0.1.10' },
      providers: { review: providers.map((it: string) => ({ name: it, kind: 'extension' })) },
    },
    subprocess: { shutdown_timeout: '10s' },
  });
  extension.write('index.mjs', player(lines));
  if (name.startsWith('go-')) {
    const front = '---\nstatus: pending\ntitle: Build the API\ntype: backend\ndependencies: []\n---\n';
    write('.productize/tasks/demo/task_01.md', `${front}\n# Task 01: Build the API\n\nAdd the endpoint.\n`);
  }
  const productize = {
    runId: 'run-1',
    parentRunId: '',
    invokingCommand: runtime.invoking_command,
    operations: { startRun() {} },
  };
  const handshake = vi.spyOn(ProductizePeer.prototype, 'greet');
  onTestFinished(() => handshake.mockRestore());
  const { host, warnings } = await startedProductizeHost([extension], { workspaceRoot: root, productize });

  for (const { id, method, params } of requests.slice(1, -1)) {
    const { hook, payload, provider, ...input } = params;
    const { result, error } = lines.findLast(
      ({ from, frame }) => from === 'extension' && frame.id === id && !frame.method,
    ).frame;
    const ask = async () => {
      if (hooks.includes(hook?.event)) return { patch: (await host.intercept(hook.name, payload)).payload };
      const operation = method === 'fetch_reviews' ? 'fetch' : 'resolve';
      if (providers.includes(provider)) return host.invoke('reviewProviders', provider, input, { operation });
      // What is wrong on purpose, or a probe out of turn, has no call on a host. It goes through the host's session.
      const session = handshake.mock.contexts[0] as ProductizePeer;
      return session.request(method, params, method).catch(({ details }) => details);
    };
    expect(await ask()).toMatchObject(error ? { wireCode: error.code, data: error.data } : result);
    await host.flush();
  }
  await host.stop();

  expect(withoutCounters(extension.frames())).toEqual(withoutCounters(recorded));
  expect(warnings().filter(({ code }) => code !== 'OUTSIDE_WORKSPACE')).toEqual([]);
});

/** Two recordings probe before the handshake, under the id that is the first after it. There that exchange goes. */
function handshakeFirst(lines: Loose[]): Loose[] {
  const at = lines.findIndex(({ frame }) => frame.method === 'initialize');
  return [...lines.slice(at, at + 2), ...lines.slice(0, at), ...lines.slice(at + 2)];
}
