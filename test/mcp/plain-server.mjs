// An MCP server of the old era with no library, so that a test can make it misbehave. `serve` takes its tools, and
// methods in place of the usual ones.
import { createInterface } from 'node:readline';

export const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
export const notify = (method, params) => send({ method: `notifications/${method}`, params });
export const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
/** All that has come in. */
export const received = [];

const waiting = new Map();
export const request = (method, params, id = waiting.size) =>
  new Promise((resolve) => {
    waiting.set(id, resolve);
    send({ id, method, params });
  });

export function serve(tools, methods = {}) {
  const all = {
    initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} } }),
    'tools/list': () => ({
      tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: 'object' } })),
    }),
    async 'tools/call'({ name, arguments: args, ...rest }) {
      const result = await tools[name](args, rest);
      return typeof result === 'object' ? result : text(result);
    },
    ...methods,
  };
  createInterface(process.stdin).on('line', (line) => void handle(line));

  async function handle(line) {
    const message = JSON.parse(line);
    const { id, method, params } = message;
    received.push(message);
    if (!method) return waiting.get(id)?.(message.result ?? message.error);
    if (id === undefined) return all[method]?.(params);
    try {
      if (!all[method]) throw Object.assign(new Error('Method not found'), { code: -32601 });
      send({ id, result: await all[method](params) });
    } catch ({ code = -32603, message: why, data }) {
      send({ id, error: { code, message: why, data } });
    }
  }
}
