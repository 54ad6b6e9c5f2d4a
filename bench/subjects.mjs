import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { createHost } from 'pillion';
import { onLines } from './sidecars/lines.mjs';

const sidecar = (name) => fileURLToPath(new URL(`sidecars/${name}`, import.meta.url));

// Each subject does the same two jobs: `echo(text)` resolves to the text, `count(n)` to the chunks that it read.

/** JSON lines over a child's pipes, with no validation, timeout or supervision. */
export async function startFloor() {
  const child = spawn(process.execPath, [sidecar('bare.mjs')], { stdio: ['pipe', 'pipe', 'inherit'] });
  const pending = new Map();
  let lastId = 0;
  let chunks = 0;
  onLines(child.stdout, (line) => {
    const { id, result } = JSON.parse(line);
    if (id === undefined) {
      chunks++;
      return;
    }
    pending.get(id)(result);
    pending.delete(id);
  });
  const request = (method, params) =>
    new Promise((resolve) => {
      pending.set(++lastId, resolve);
      child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: lastId, method, params })}\n`);
    });

  await request('echo', {});
  return {
    echo: async (text) => (await request('echo', { text })).text,
    async count(wanted) {
      chunks = 0;
      await request('count', { chunks: wanted });
      return chunks;
    },
    async stop() {
      child.stdin.end();
      await once(child, 'exit');
    },
  };
}

/** A host with one SDK sidecar, and every check on. */
export async function startPillion() {
  const host = createHost({ extensions: [sidecar('echo')] });
  await host.start();
  return {
    host,
    echo: async (text) => (await host.intercept('input.receive', { text })).payload.text,
    async count(maxTokens) {
      let chunks = 0;
      for await (const { type } of host.stream('plugin/echo/fake/count', { messages: [], maxTokens })) {
        if (type === 'text') chunks++;
      }
      return chunks;
    },
    stop: () => host.stop(),
  };
}
