import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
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
  .each(['ts-host-api', 'go-qa-workflow', 'go-sdk-extension', 'ts-review-provider', 'go-review-provider'])(
  'the host sends what the recorded one did in %s',
  async (name) => {
    const { root, write } = folder();
    const text = readFileSync(join(fixtures!, `${name}.ndjson`), 'utf8').replaceAll(
      '"/workspace',
      `"${root}`,
    );
    const lines = withoutUnaskable(
      text
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    );
    const recorded = lines.flatMap(({ from, frame }) => (from === 'host' ? frame : []));
    const requests = recorded.filter(({ method }) => method);
    const { extension: identity, granted_capabilities: capabilities, runtime } = requests[0].params;
    const providers = lines[1].frame.result.registered_review_providers ?? [];

    const extension = productizeExtension(identity.name, '', {
      capabilities,
      hooks: requests.flatMap(({ params: { hook } }) =>
        hook ? { event: hook.event, required: hook.required } : [],
      ),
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
    const { host, warnings } = await startedProductizeHost([extension], { workspaceRoot: root, productize });

    for (const { id, method, params } of requests.slice(1, -1)) {
      const { hook, payload, provider, ...input } = params;
      const { result } = lines.findLast(
        ({ from, frame }) => from === 'extension' && frame.id === id && !frame.method,
      ).frame;
      const operation = method === 'fetch_reviews' ? 'fetch' : 'resolve';
      const answer = hook
        ? (await host.intercept(hook.name, payload)).payload
        : await host.invoke('reviewProviders', provider, input, { operation });
      expect(answer).toMatchObject(hook ? (result.patch ?? {}) : result);
      await host.flush();
    }
    await host.stop();

    expect(withoutCounters(extension.frames())).toEqual(withoutCounters(recorded));
    expect(warnings().filter(({ code }) => code !== 'OUTSIDE_WORKSPACE')).toEqual([]);
  },
);

/** This host probes only by its manifest's period, and asks for no provider that the extension does not have. */
function withoutUnaskable(lines: Loose[]): Loose[] {
  const at = lines.findIndex(
    ({ frame }) => frame.method === 'health_check' || frame.params?.provider === 'other',
  );
  if (at < 0) return lines;
  const renumbered = lines
    .slice(at + 2)
    .map(({ from, frame }) => ({ from, frame: { ...frame, id: frame.id - 1 } }));
  return [...lines.slice(0, at), ...renumbered];
}
