// The skeleton of a plain v2 sidecar. It shares no code with the SDK, so that it checks the host from outside.
import { createInterface } from 'node:readline';

const pending = new Map();
let lastId = 0;

/** Returns false when stdout is full, like `write`. */
export const send = (frame) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);
export const notify = (method, params) => send({ method, params });

/** Resolves to the host's whole answer, with its `result` or its `error`. */
export function request(method, params) {
  return new Promise((resolve) => {
    pending.set(++lastId, resolve);
    send({ id: lastId, method, params });
  });
}

/**
 * `hello` joins the initialize result. `on` has a handler for each method: what it returns is the
 * result, and `undefined` is no answer. `seen` gets every frame. With `stays`, EOF does not end the process.
 */
export function plain({ name, hello = {}, on = {}, seen = () => {}, stays = false }) {
  const handlers = {
    'extension/initialize': () => ({
      protocolVersion: '2',
      name,
      version: '1.0.0',
      stateSchemaVersion: 0,
      ...hello,
    }),
    'extension/intercept': () => ({ decision: 'continue' }),
    'extension/provider/catalog': () => ({ providers: hello.providers ?? [] }),
    'extension/provider/stream/cancel': () => ({ cancelled: true }),
    'extension/shutdown': () => ({ accepted: true }),
    ...on,
  };
  async function handle(frame) {
    seen(frame);
    if (frame.method === undefined) return pending.get(frame.id)?.(frame);
    const result = await handlers[frame.method]?.(frame.params, frame);
    if (frame.id !== undefined && result !== undefined) send({ id: frame.id, result });
  }
  createInterface({ input: process.stdin })
    .on('line', (line) => void handle(JSON.parse(line)))
    .on('close', () => (stays ? setInterval(() => {}, 1000) : process.exit(0)));
}
