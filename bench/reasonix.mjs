import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createHost } from 'pillion';
import { installIntoReasonix, reasonixProgram } from '../test/support/real-reasonix.mjs';
import { interleave, time } from './measure.mjs';
import { onLines } from './sidecars/lines.mjs';
import { exitOf } from './subjects.mjs';

const folders = ['first', 'second'].map((name) =>
  fileURLToPath(new URL(`sidecars/relay/${name}`, import.meta.url)),
);

/** Both hosts run the same two bundled files, and take turns: neither chain is warmer than the other. */
export default async function* againstReasonix() {
  if (!reasonixProgram) return console.log('Skipped: Reasonix is not installed on this platform.');
  const reasonix = await installIntoReasonix(folders, 'plugin/first/fake/last');
  const host = createHost({ extensions: reasonix.shipped });
  try {
    await host.start();
    const ours = {
      turn: async () => (await host.intercept('input.receive', { text: 'hop' })).payload.text,
      reload: () => host.reload(),
    };
    const subjects = [ours, await openSession(reasonix)];

    const hop = (subject) => async () => {
      // A turn in Reasonix takes long enough for its sidecars to fall asleep. Ours get the same rest.
      await setTimeout(10);
      const [first, second] = stampsOf(await subject.turn());
      return [Number(second.at - first.at) / 1000];
    };
    const hops = await interleave(120, subjects.map(hop));
    yield { work: 'The hop between two chained sidecars', unit: 'µs', subject: hops[0], baseline: hops[1] };

    const reload = (subject) => async () => {
      const before = stampsOf(await subject.turn()).map(({ pid }) => pid);
      for (const folder of reasonix.shipped) appendFileSync(join(folder, 'index.mjs'), '// Edited\n');
      const ms = await time(subject.reload);
      for (const { pid } of stampsOf(await subject.turn())) assert(!before.includes(pid));
      await Promise.all(before.map(exitOf));
      return [ms];
    };
    const reloads = await interleave(16, subjects.map(reload));
    yield { work: 'A reload that restarts both', unit: 'ms', subject: reloads[0], baseline: reloads[1] };
  } finally {
    await host.stop();
    await reasonix.remove();
  }
}

function stampsOf(text) {
  const stamps = [...text.matchAll(/<(\d+) (\d+)>/g)].map(([, pid, at]) => ({
    pid: Number(pid),
    at: BigInt(at),
  }));
  assert.equal(stamps.length, 2, text);
  return stamps;
}

/** A session of the Agent Client Protocol, the one front end of Reasonix that a program can ask to reload. */
async function openSession({ launch, workspace }) {
  const { child } = launch('acp');
  child.stderr.resume();
  let answer;
  let said = '';
  onLines(child.stdout, (line) => {
    const frame = JSON.parse(line);
    if (frame.method === undefined) answer(frame);
    else if (frame.params.update?.sessionUpdate === 'agent_message_chunk')
      said += frame.params.update.content.text;
  });
  let lastId = 0;
  async function request(method, params) {
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: ++lastId, method, params })}\n`);
    const { result, error } = await new Promise((resolve) => (answer = resolve));
    assert.ifError(error);
    return result;
  }

  await request('initialize', { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await request('session/new', { cwd: workspace, mcpServers: [] });
  return {
    async turn() {
      said = '';
      await request('session/prompt', { sessionId, prompt: [{ type: 'text', text: 'hop' }] });
      return said;
    },
    reload: () => request('_reasonix.io/session/reloadExtensions', { sessionId }),
  };
}
