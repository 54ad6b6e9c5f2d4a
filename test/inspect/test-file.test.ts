import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { runInNewContext } from 'node:vm';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { record } from '../../src/entries/inspect.js';
import { injectFault, SimulatedClock, startTestHost } from '../../src/entries/testing.js';
import { comment, literal } from '../../visualize/repro/source.js';
import { toTestFile } from '../../visualize/repro/test-file.js';
import { terminal } from '../cli/pillion.js';
import { scratch, sdkExtension } from '../support/extensions.js';

const repository = resolve(import.meta.dirname, '../..');
const run = promisify(execFile);
const SECRET = 'sk-live-4f9a0c1d2e3b4a5f6c7d8e9f';

async function recorded(options, recordOptions = { payloads: true }) {
  const host = await startTestHost(options);
  onTestFinished(() => host.stop());
  const recording = record(host, recordOptions);
  return { host, recording, records: () => recording.trace().records };
}

/** Each file's first failure, or `passed`. */
async function vitest(cwd) {
  const args = [join(repository, 'node_modules/vitest/vitest.mjs'), 'run', '--reporter=json', '--no-isolate'];
  const { stdout } = await run(process.execPath, [...args, '--maxWorkers=1'], { cwd }).catch(
    (error) => error,
  );
  return Object.fromEntries(
    JSON.parse(stdout).testResults.map(({ name, message, assertionResults: [result] }) => [
      name.slice(cwd.length + 1),
      result?.failureMessages[0] ?? result?.status ?? message,
    ]),
  );
}

function edit(file, from, to) {
  writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
}

/** A guard that forgets at a restart what it has seen, a tool that dies just after its answer, and a model. */
function shaky() {
  return sdkExtension(
    'shaky',
    `intercept: { 'tool.before': ({ name }) => {
       if (name === 'once' && used++ > 0) return { decision: 'block', reason: 'Only once.' };
       if (name === 'wipe') return { decision: 'block', reason: 'No.' };
     } },
     providers: { 'fake/echo': { async *stream() { yield { type: 'text', text: 'hi' }; yield { type: 'done' }; } } },
     tools: { tidy: { run() { setTimeout(() => process.exit(7), 20); return 'Done.'; } } }`,
    {
      before: 'let used = 0;',
      runtime: { intercepts: ['tool.before'], capabilities: ['providers'] },
      top: { contributes: { tools: ['tidy'], providers: ['fake/echo'] } },
    },
  );
}

test('the tests of traces fail while their bugs are there, and pass once those are fixed', async () => {
  const project = scratch();
  const pillion = terminal(project);
  symlinkSync(join(repository, 'node_modules/vitest'), join(project, 'node_modules/vitest'), 'junction');
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');

  cpSync(join(repository, 'examples/debugging'), project, { recursive: true });
  await run(process.execPath, ['record.mjs'], { cwd: project });
  const { stdout } = await pillion.run('trace', 'bug.ndjson', '--test', 'tickets.test.ts');
  expect(stdout).toContain('Ticket 1 is open already.');
  const example = readFileSync(join(project, 'tickets.test.ts'), 'utf8');
  expect(example).toContain("path: './tickets'");
  expect(readFileSync(join(repository, 'examples/debugging/README.md'), 'utf8')).toContain(example);

  const extension = shaky();
  const tools = { wipe: { run: () => 'wiped' }, list: { run: () => 'a b' } };
  const { host, records } = await recorded({
    extensions: [{ path: extension.path, env: { API_KEY: SECRET } }],
    tools,
  });
  const save = (name, options) => writeFileSync(join(project, name), toTestFile(records(), options).text);

  const turn = host.pin();
  await Promise.all([host.invoke('tools', 'list', {}), host.reload({ force: true })]);
  await host.invoke('tools', 'list', { token: SECRET });
  await turn.intercept('tool.before', { name: 'read' }, { scope: 'ada' });
  turn.release();
  await host.invoke('tools', 'wipe', {}).catch(() => {});
  for await (const { type } of host.stream('plugin/shaky/fake/echo', { messages: [] }))
    expect(type).toMatch(/text|done/);
  const failing = injectFault(host, { kind: 'fail-start', extension: 'shaky' });
  await host.reload({ force: true });
  await failing.undo();
  await host.intercept('tool.before', { name: 'once' });
  await host.crash('shaky');
  await host.whenReady('shaky');
  save('sound.test.ts');
  const sound = readFileSync(join(project, 'sound.test.ts'), 'utf8');
  for (const part of [
    'turn1.intercept(',
    "host.crash('shaky')",
    'injectFault(',
    'read(host.stream(',
    'await pending1',
  ])
    expect(sound).toContain(part);
  expect(sound).not.toContain(SECRET);
  expect(sound).toContain('process.env.API_KEY');

  await host.intercept('tool.before', { name: 'once' });
  const { seq } = records().findLast(({ type }) => type === 'call')!;
  save('wrong.test.ts', { wrong: seq });

  await host.invoke('tools', 'tidy', {});
  await host.waitFor('sidecar.state', ({ error }) => error?.details?.exitCode === 7);
  save('crash.test.ts', { from: seq + 1 });

  expect(await vitest(project)).toEqual({
    'tickets.test.ts': expect.stringContaining('Ticket 1 is open already.'),
    'sound.test.ts': 'passed',
    'wrong.test.ts': expect.stringContaining('to not match object'),
    'crash.test.ts': expect.stringContaining('expected 1 to be +0'),
  });

  const counted = "await state.update('last', (last = 0) => last + 1)";
  edit(join(project, 'tickets/index.mjs'), '++last', counted);
  const stored = `(() => { const before = fs.existsSync(mark); fs.writeFileSync(mark, ''); return before; })()`;
  edit(join(extension.path, 'index.mjs'), 'used++ > 0', stored);
  edit(
    join(extension.path, 'index.mjs'),
    'let used = 0;',
    "import fs from 'node:fs'; const mark = `${process.env.PILLION_DATA_DIR}/used`;",
  );
  edit(join(extension.path, 'index.mjs'), 'process.exit(7)', '0');
  expect(Object.values(await vitest(project))).toEqual(['passed', 'passed', 'passed', 'passed']);
}, 180_000);

describe('a test file', () => {
  const guard = { name: 'guard', intercept: { 'tool.before': () => {} } };
  const call = (host, name = 'read') => host.intercept('tool.before', { name });

  test('folds repeats into a loop, and keeps only the last thousand calls', async () => {
    const { host, records } = await recorded(
      { extensions: [guard] },
      { payloads: true, callsPerSecond: 10_000 },
    );
    for (let count = 0; count < 1_003; count++) await call(host);
    const { text, gaps } = toTestFile(records());
    expect(text).toContain('time < 1000;');
    expect(text.split('\n').length).toBeLessThan(30);
    expect(gaps).toContain('Only the last 1000 calls are repeated.');
  });

  test('expects an optional extension that was passed over to answer', async () => {
    const broken = {
      name: 'tagger',
      intercept: { 'input.receive': () => Promise.reject(new Error('no tags')) },
    };
    const { host, records } = await recorded({ extensions: [broken] });
    await host.intercept('input.receive', { text: 'hi' });
    const { text, bugs } = toTestFile(records());
    expect(bugs).toEqual([expect.stringContaining('no tags')]);
    expect(text).toContain(').toMatchObject({ skipped: [] })');
  });

  test('repeats a change of the list, and blames no extension for an injected fault', async () => {
    const { host, records } = await recorded({ extensions: [guard, { name: 'extra' }] });
    await host.reload({ extensions: [host.fake('guard').path] });
    const hang = injectFault(host, { kind: 'hang', extension: 'guard' });
    const held = call(host).catch(() => {});
    injectFault(host, { kind: 'kill', extension: 'guard' });
    await held;
    await hang.undo();
    await host.whenReady('guard');
    const { text, bugs } = toTestFile(records());
    expect(bugs).toEqual([]);
    expect(text).toMatch(/host\.reload\(\{\s+extensions: \[/);
    expect(text).toMatch(/kind: 'hang'[^]*\.catch\(\(\) => \{\}\)[^]*kind: 'kill'[^]*whenReady\('guard'\)/);
  });

  test('leaves out the calls that would go another way, and takes none of them for a bug', async () => {
    const careful = sdkExtension(
      'careful',
      `intercept: { async 'tool.before'({ name, arguments: json }, { ui }) {
         if (json.includes('sk-live') || (name === 'ask' && !(await ui.confirm('Sure?'))))
           return { decision: 'block', reason: 'No.' };
       } }`,
      { runtime: { intercepts: ['tool.before'], capabilities: ['ui'] } },
    );
    const plain = { run: () => 'done' };
    const { host, records } = await recorded({
      extensions: [careful.path],
      tools: {
        ask: plain,
        write: plain,
        sudo: plain,
        jam: { run: () => Promise.reject(new Error('jam')) },
      },
      contributions: { tools: { permit: ({ tool }) => tool.name !== 'sudo' } },
      ui: { ask: () => ({ value: true }) },
    });
    const invoke = (name, input = {}) => host.invoke('tools', name, input).catch(() => {});
    await invoke('write', { text: SECRET });
    await invoke('write', { text: 'word '.repeat(5_000) });
    await invoke('write', { text: '… and so on…' });
    for (const name of ['ask', 'sudo', 'jam', 'made_up']) await invoke(name);

    const { text, bugs } = toTestFile(records());
    expect(bugs).toEqual([]);
    expect(text.match(/(?<=invoke\('tools', ).*?\}/g)).toEqual([
      "'write', { text: '… and so on…' }",
      "'jam', {}",
    ]);
    expect(text.match(/(?<=Not repeated, since ).*/g)).toEqual([
      'a part of its input was redacted or cut: invoke write (2 times)',
      'a question was answered within it: invoke ask',
      'the host refused it: invoke sudo',
    ]);
  });

  test('ends a hang where the host ended it, which probes may have taken a minute to do', async () => {
    const clock = new SimulatedClock();
    const { host, records } = await recorded({ extensions: [guard], clock });
    const { pid } = host.status('guard');
    injectFault(host, { kind: 'hang', extension: 'guard' });
    await clock.advance(300_000);
    expect(host.status('guard').pid).not.toBe(pid);
    const { text, bugs } = toTestFile(records());
    expect(bugs).toEqual([]);
    expect(text).toMatch(/const fault1 = injectFault[^]*await fault1\.undo\(\)/);
  });

  test('counts a tool that has gone as a bug', async () => {
    const { host, records } = await recorded({
      extensions: [{ name: 'printer', tools: { print: { run: () => '' } } }],
    });
    host.fake('printer').edit({ tools: {} });
    await host.reload();
    await host.invoke('tools', 'print', { token: SECRET }).catch(() => {});
    const { bugs, gaps } = toTestFile(records());
    expect(bugs).toEqual([expect.stringContaining('There is no tool "print"')]);
    expect(gaps).toContainEqual(expect.stringContaining('its input was redacted'));
  });

  test('holds no credential of an entry, though its extension never started', async () => {
    vi.stubEnv('PASSED_ON', 'hush-passed');
    onTestFinished(() => void vi.unstubAllEnvs());
    const marked = {
      configSchema: { type: 'object', required: ['absent'] },
      uiHints: { word: { sensitive: true } },
    };
    const { host, recording, records } = await recorded({
      extensions: [
        {
          path: sdkExtension('unfit', '', { top: marked }).path,
          config: { word: 'hush-marked' },
          required: false,
        },
        {
          id: 'local',
          mcp: {
            command: join(scratch(), 'missing'),
            args: [
              '--key',
              'hush-flag',
              '--auth=hush-joined',
              'https://a.example/mcp?key=hush-query&sig=hush-signed&v=2',
            ],
            env: { PASSED_ON: 'hush-passed', MODE: 'strict' },
          },
        },
        { id: 'remote', mcp: { url: 'not a URL', headers: { 'X-Team': 'hush-header' } } },
        guard,
      ],
    });
    const missing = {
      path: join(scratch(), 'missing'),
      config: { word: 'hush-unread' },
      env: { STRIPE_KEY: 'hush-named' },
    };
    await host.reload({ extensions: [missing] });
    const { text } = toTestFile(records());
    expect(JSON.stringify(recording.trace()).match(/hush-\w+/g)).toBeNull();
    for (const part of ['process.env.PASSED_ON', "MODE: 'strict'", '&v=2']) expect(text).toContain(part);
  });

  test('is refused, with the reason, when there is nothing to go by', async () => {
    const { host, recording, records } = await recorded({ extensions: [guard] }, { payloads: false });
    expect(() => toTestFile(records())).toThrow('no call, reload or crash');
    await call(host);
    expect(() => toTestFile(records())).toThrow('no input of its calls');
    expect(() => toTestFile(records(), { wrong: 1 })).toThrow('Record 1 is not a call');

    await host.reload({ force: true });
    const pillion = terminal();
    await recording.saveTrace(join(pillion.cwd, 'bug.ndjson'));
    mkdirSync(join(pillion.cwd, 'test'));
    writeFileSync(join(pillion.cwd, 'test/mine.test.ts'), 'mine');
    const stderrOf = async (...args) => (await pillion.run('trace', 'bug.ndjson', ...args)).stderr;
    expect(await stderrOf('--test', 'test/mine.test.ts')).toContain('exists already');
    expect(readFileSync(join(pillion.cwd, 'test/mine.test.ts'), 'utf8')).toBe('mine');
    expect(await stderrOf('--from', '3')).toContain('--from needs --test');
    expect(await stderrOf('--test', 'a.test.ts', '--to', 'end')).toContain("not a record's number");
    expect(await stderrOf('--test', 'a.test.ts')).toContain('Record with payloads: true');
  });

  test("keeps a trace's text as text", () => {
    const value = JSON.parse(
      String.raw`{"__proto__":{"a":1},"it's":["\\'); run(); ('","\u2028\u202e\u001b","\ud800\"${'$'}{x}"],"":null}`,
    );
    expect(JSON.stringify(runInNewContext(`(${literal(value)})`))).toBe(JSON.stringify(value));
    expect(literal(value)).not.toMatch(/[\u2028\u202e]/);
    expect(runInNewContext(`${comment(`a\nrun()\u2028run()\r${'word '.repeat(50)}`)}\n1`)).toBe(1);
  });
});
