import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { createHost } from 'pillion';
import { time } from './measure.mjs';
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
    pid: child.pid,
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

/** An echo through every sidecar of a host. */
export function echoThrough(host) {
  return async (text) => (await host.intercept('input.receive', { text })).payload.text;
}

/** A host with one SDK sidecar, and every check on. */
export async function startPillion(options) {
  const host = createHost({ extensions: [sidecar('echo')], ...options });
  await host.start();
  return {
    host,
    pid: host.snapshot().extensions[0].pid,
    echo: echoThrough(host),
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

/** The official MCP TypeScript SDK at both ends, over stdio. Its stream is progress notifications. */
export async function startMcp(args = [sidecar('mcp.mjs')]) {
  const client = new Client({ name: 'bench', version: '1.0.0' });
  const transport = new StdioClientTransport({ command: process.execPath, args });
  await client.connect(transport);
  return {
    pid: transport.pid,
    echo: async (text) => (await client.callTool({ name: 'echo', arguments: { text } })).content[0].text,
    async count(wanted) {
      let chunks = 0;
      await client.callTool({ name: 'count', arguments: { chunks: wanted } }, { onprogress: () => chunks++ });
      return chunks;
    },
    stop: () => client.close(),
  };
}

/** The time to the cutover. The processes that it replaced are then waited for, so that their exit slows nobody else. */
export async function timeReload(host, reload) {
  const before = host.snapshot().extensions.map(({ pid }) => pid);
  const ms = await time(reload);
  const replaced = before.filter((pid) => !host.snapshot().extensions.some((it) => it.pid === pid));
  await Promise.all(replaced.map(exitOf));
  return ms;
}

export async function exitOf(pid) {
  try {
    while (process.kill(pid, 0)) await setTimeout(2);
  } catch {
    // It is gone.
  }
}
