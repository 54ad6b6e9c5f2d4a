import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineKind, standardKinds } from 'pillion/contract';
import * as z from 'zod/mini';

export const STAMPERS = ['first', 'second'];
export const MODEL = 'model';
export const CHUNKS = 20;

const counters = defineKind({
  descriptor: z.object({}),
  operations: { count: { input: z.object({}), output: z.object({ text: z.string() }), streams: true } },
});
export const kinds = { ...standardKinds, counters };

// Everything that a sidecar answers carries its name and its version, so a caller can tell which code ran.
const stamper = (stamp) => `intercept: {
  'input.receive': ({ text }) => ({ decision: 'replace', replacement: { text: text + ' ${stamp}' } }),
  'tool.before': (call) => ({ decision: 'replace', patch: { arguments: call.arguments.replace('"}', ' ${stamp}"}') } }),
  'tool.after': ({ result }) => ({ decision: 'replace', patch: { result: result + ' ${stamp}' } }),
}`;
const chunks = (stamp) => `async function* () {
  for (let index = 0; index < ${CHUNKS}; index++) {
    yield { type: 'text', text: index + ' ${stamp}' };
    if (index % 5 === 0) await new Promise((resolve) => setTimeout(resolve, 10));
  }
}`;
const model = (stamp) => `providers: { 'fake/stamp': { stream: ${chunks(stamp)} } },
contributes: { counters: { stamp: { count: ${chunks(stamp)} } } },
tools: { stamp: { input: { type: 'object', required: ['text'] }, run: ({ text }) => text + ' ${stamp}' } }`;

const breakages = {
  'a syntax error': (write) => write('index.mjs', 'this is not JavaScript'),
  'an exit at launch': (write) => write('index.mjs', 'process.exit(3)'),
  'a half-written manifest': (write) => write('pillion.json', '{ "name": "ha'),
  'an undeclared hook': (write, name) =>
    write('index.mjs', source(name, `intercept: { 'permission.decision': () => {} }`)),
  'an undeclared tool': (write, name) => write('index.mjs', source(name, 'tools: { stray: { run() {} } }')),
};
export const BREAKAGES = Object.keys(breakages);

function source(name, members) {
  return `import { serve } from 'pillion/sdk';\nserve({ name: '${name}', version: '1.0.0', ${members} });\n`;
}

/** Three required extensions in a temporary folder, to edit and to break. */
export function createExtensions() {
  const root = mkdtempSync(join(tmpdir(), 'pillion-soak-'));
  mkdirSync(join(root, 'node_modules'));
  symlinkSync(
    fileURLToPath(new URL('../..', import.meta.url)),
    join(root, 'node_modules', 'pillion'),
    'junction',
  );
  const writer = (name) => (file, text) => writeFileSync(join(root, name, file), text);

  function edit(name, version) {
    const uses =
      name === MODEL
        ? { capabilities: ['providers'] }
        : { intercepts: ['input.receive', 'tool.before', 'tool.after'] };
    const contributes = name === MODEL ? { tools: ['stamp'], counters: ['stamp'] } : {};
    const runtime = { command: 'node', args: ['index.mjs'], required: true, ...uses };
    writer(name)('pillion.json', JSON.stringify({ name, version: '1.0.0', contributes, runtime }));
    writer(name)('index.mjs', source(name, (name === MODEL ? model : stamper)(`${name}:${version}`)));
  }

  const names = [...STAMPERS, MODEL];
  for (const name of names) {
    mkdirSync(join(root, name));
    edit(name, 0);
  }
  return {
    root,
    names,
    folders: names.map((name) => join(root, name)),
    edit,
    break: (name, how) => breakages[how](writer(name), name),
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}
