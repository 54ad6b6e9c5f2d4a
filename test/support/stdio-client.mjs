// The least that speaks MCP to a process on stdio, for tests of what is on the wire.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';

/** `answer` gives the result for each request of the other side. */
export function stdioClient({ args, env, cwd }, answer = () => ({})) {
  const child = spawn(process.execPath, args, { env, cwd });
  const events = new EventEmitter();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const exited = once(child, 'close');
  const client = {
    child,
    send,
    received: [],
    stderr: '',
    lastId: 0,
    /** Resolves with the whole response. */
    async request(method, params) {
      const id = ++client.lastId;
      send({ id, method, params });
      const died = exited.then(() => Promise.reject(new Error(`The process ended: ${client.stderr}`)));
      return (await Promise.race([once(events, `response ${id}`), died]))[0];
    },
    next: async (method) => (await once(events, method))[0],
    async close() {
      child.stdin.end();
      return (await exited)[0];
    },
  };
  child.stdin.on('error', () => {});
  child.stderr.on('data', (chunk) => (client.stderr += chunk));
  createInterface(child.stdout).on('line', (line) => {
    const message = JSON.parse(line);
    client.received.push(message);
    events.emit(message.method ?? `response ${message.id}`, message);
    if (message.method && 'id' in message)
      void Promise.resolve(answer(message)).then((result) => send({ id: message.id, result }));
  });
  return client;
}
