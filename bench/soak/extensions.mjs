import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineKind, standardKinds } from 'pillion/contract';
import * as z from 'zod/mini';

export const GUARDS = ['first', 'second'];
export const MODEL = 'model';
export const JOURNAL = 'journal';
export const CHUNKS = 20;

const counters = defineKind({
  descriptor: z.object({}),
  operations: { count: { input: z.object({}), output: z.object({ text: z.string() }), streams: true } },
});
export const kinds = { ...standardKinds, counters };

// Everything that a sidecar answers carries its name and its version, so a caller can tell which code ran.
const guard = {
  runtime: { intercepts: ['input.receive', 'tool.before', 'tool.after'] },
  members: ({ name, stamp }) => `intercept: {
    'input.receive': ({ text }) => ({ decision: 'replace', replacement: { text: text + ' ${stamp}' } }),
    'tool.before': (call) => call.arguments.includes('forbidden by ${name}')
      ? { decision: 'block', reason: 'Forbidden.' }
      : { decision: 'replace', patch: { arguments: call.arguments.replace('"}', ' ${stamp}"}') } },
    'tool.after': ({ result }) => ({ decision: 'replace', patch: { result: result + ' ${stamp}' } }),
  }`,
};

const chunks = (stamp) => `async function* () {
  for (let index = 0; index < ${CHUNKS}; index++) {
    yield { type: 'text', text: index + ' ${stamp}' };
    if (index % 10 === 0) await new Promise((resolve) => setTimeout(resolve, 20));
  }
}`;
const model = {
  runtime: { capabilities: ['providers'] },
  contributes: { tools: ['stamp'], counters: ['stamp'], channels: ['pager'] },
  members: ({ stamp }) => `providers: { 'fake/stamp': { stream: ${chunks(stamp)} } },
    contributes: { counters: { stamp: { count: ${chunks(stamp)} } } },
    tools: { stamp: { run: ({ text }) => text + ' ${stamp}' } },
    channels: { pager: {
      start: () => void (globalThis.isConnected = true),
      stop: () => void (globalThis.isConnected = false),
      send: () => ({ messageId: globalThis.isConnected ? 'sent' : 'not connected' }),
    } }`,
};

// It writes events to a file, so that the host is not the witness of its own deliveries.
// Each schema has the count under another key, so a write that misses its migration is lost.
const journal = {
  runtime: { capabilities: ['events.read', 'state'] },
  contributes: { tools: ['count'] },
  members: ({ stamp, schema, eventLog }) => `// ${stamp}
    events: { 'soak.tick': ({ payload }) => appendFileSync(${JSON.stringify(eventLog)}, payload + '\\n') },
    state: { version: ${schema}, migrate: (values, from) => ({ count${schema}: values['count' + from] ?? 0 }) },
    tools: { count: { run: async (_, { state }) => String(await state.update('count${schema}', (n = 0) => n + 1)) } }`,
};

const cast = { first: guard, second: guard, [MODEL]: model, [JOURNAL]: journal };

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
  return `import { serve } from 'pillion/sdk';
const { appendFileSync } = process.getBuiltinModule('node:fs');
serve({ name: '${name}', version: '1.0.0', ${members} });\n`;
}

/** Four required extensions on the SDK in a temporary folder, to edit and to break. */
export function createExtensions() {
  const root = mkdtempSync(join(tmpdir(), 'pillion-soak-'));
  mkdirSync(join(root, 'node_modules'));
  symlinkSync(
    fileURLToPath(new URL('../..', import.meta.url)),
    join(root, 'node_modules', 'pillion'),
    'junction',
  );
  const eventLog = join(root, 'events.log');
  const writer = (name) => (file, text) => writeFileSync(join(root, name, file), text);
  const names = Object.keys(cast);
  const versions = Object.fromEntries(names.map((name) => [name, 0]));
  let schema = 0;

  /** Writes sound files, which also repairs a breakage. */
  function edit(name, version = versions[name], hasNewSchema = false) {
    versions[name] = version;
    if (hasNewSchema) schema++;
    const { contributes, members, runtime: uses } = cast[name];
    const runtime = { command: 'node', args: ['index.mjs'], required: true, ...uses };
    writer(name)('pillion.json', JSON.stringify({ name, version: '1.0.0', contributes, runtime }));
    writer(name)('index.mjs', source(name, members({ name, stamp: `${name}:${version}`, schema, eventLog })));
  }

  for (const name of names) {
    mkdirSync(join(root, name));
    edit(name);
  }
  return {
    root,
    names,
    versions,
    eventLog,
    folders: names.map((name) => join(root, name)),
    edit,
    break: (name, how) => breakages[how](writer(name), name),
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}
