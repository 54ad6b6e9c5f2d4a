// A Productize extension with no SDK. Like the TypeScript one, it sends string ids and exits only at the end of input.
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const waiting = new Map();
let lastId = 0;

/** Frames of one tick leave in one write. */
export function send(frame) {
  process.stdout.cork();
  process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);
  process.nextTick(() => process.stdout.uncork());
}

/** Resolves to the host's whole answer. */
export function call(method, params, id = String(++lastId)) {
  send({ id, method, params });
  return new Promise((resolve) => waiting.set(id, resolve));
}

/** `hello` joins the answer to initialize, and `greeted` runs right after it. Any other member answers its method. */
export function peer({ hooks = [], hello, greeted, ...handlers }) {
  const methods = {
    execute_hook: () => ({}),
    on_event: () => ({}),
    health_check: () => ({ healthy: true }),
    shutdown: () => ({ acknowledged: true }),
    ...handlers,
  };
  createInterface({ input: process.stdin }).on('line', (line) => void read(line));

  async function read(line) {
    appendFileSync('frames.log', `${line}\n`);
    const frame = JSON.parse(line);
    const { id, method, params } = frame;
    if (!method) return waiting.get(id)?.(frame);
    if (method === 'initialize' && !handlers.initialize) {
      const result = {
        protocol_version: '1',
        accepted_capabilities: params.granted_capabilities,
        supported_hook_events: hooks,
        supports: { health_check: true, on_event: true },
        ...hello,
      };
      send({ id, result });
      return greeted?.();
    }
    if (id === undefined) return undefined;
    if (!methods[method]) return send({ id, error: { code: -32601, message: 'Method not found' } });
    try {
      send({ id, result: await methods[method](params, frame) });
    } catch (error) {
      send({ id, error: { code: -32603, message: 'Internal error', data: { error: error.message } } });
    }
  }
}
