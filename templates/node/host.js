// The least of a host, for tests: it starts the extension as its manifest says, and calls its hook points.
// `pillion check` and `pillion call` try it in a real one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

export async function startExtension(folder) {
  const { runtime } = JSON.parse(readFileSync(join(folder, 'pillion.json'), 'utf8'));
  const child = spawn(process.execPath, runtime.args, { cwd: folder, stdio: ['pipe', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = (frame) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);
  let lastId = 0;

  /** One at a time. */
  async function request(method, params) {
    send({ id: ++lastId, method, params });
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const frame = JSON.parse(line.value);
      if (frame.error) throw new Error(frame.error.message);
      if (!frame.method) return frame.result;
      if ('id' in frame)
        send({ id: frame.id, error: { code: -32601, message: 'This host has no services.' } });
    }
    throw new Error('The extension has exited.');
  }

  await request('extension/initialize', {
    protocolId: 'reasonix.extension.v2',
    protocolVersion: '2',
    manifest: { intercepts: runtime.intercepts },
    session: { sessionId: 'test', workspaceRoot: folder, generation: 1 },
    capabilities: { contentRefs: false, uiHost: 'headless', protocolVersion: '2' },
  });
  send({ method: 'extension/initialized', params: {} });
  return {
    intercept: (event, payload) =>
      request('extension/intercept', { event, seq: lastId, payload, timeoutMillis: 30_000 }),
    stop: () => (child.stdin.end(), closed),
  };
}
