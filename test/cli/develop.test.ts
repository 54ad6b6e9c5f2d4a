import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { verbs } from '../../src/cli/verbs.js';
import { record } from '../../src/entries/inspect.js';
import { appends, onInput, plainExtension, scratch, sdkExtension } from '../support/extensions.js';
import { isRunning, testHost } from '../support/hosts.js';
import { needs } from '../support/programs.js';
import { terminal } from './pillion.js';

vi.setConfig({ testTimeout: 120_000 });

const exec = promisify(execFile);

describe('init', () => {
  async function tryTemplate(template: string, testCommand: string[]) {
    // No node_modules above it: the new folder has to stand alone.
    const outside = realpathSync(mkdtempSync(join(tmpdir(), 'pillion-init-')));
    onTestFinished(() => rmSync(outside, { recursive: true, force: true }));
    const { json } = terminal(outside);
    expect(await json('init', 'Mön Guard', '-t', template)).toMatchObject({ code: 0, id: 'mon-guard' });
    const cwd = join(outside, 'Mön Guard');
    const { stdout, stderr } = await exec(testCommand[0], testCommand.slice(1), { cwd });
    return { cwd, tests: stdout + stderr, check: await json('check', 'Mön Guard') };
  }

  test.each(['javascript', 'typescript'])(
    '%s runs at once, passes its own test and conforms',
    async (template) => {
      const { cwd, tests, check } = await tryTemplate(template, [process.execPath, '--test']);
      expect(tests).toMatch(/pass 2/);
      expect(check).toMatchObject({ code: 0, ok: true });
      const tsc = resolve(import.meta.dirname, '../../node_modules/typescript/bin/tsc');
      if (template === 'typescript') await exec(process.execPath, [tsc], { cwd });
    },
  );

  test('python does too', async () => {
    needs('python3');
    const { cwd, tests, check } = await tryTemplate('python', ['python3', '-m', 'unittest']);
    expect(tests).toMatch(/Ran 2 tests[^]*OK/);
    expect(check).toMatchObject({ code: 0, ok: true });

    const main = join(cwd, 'main.py');
    writeFileSync(main, readFileSync(main, 'utf8').replace(/return \{"decision": "block".*/, 'return False'));
    const rm = JSON.stringify({ name: 'bash', arguments: 'rm -rf' });
    expect(await terminal().run('call', cwd, 'tool.before', rm)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('PROTOCOL_VIOLATION'),
    });
  });

  test('npm can link the published package, which has no build script to prepare', async () => {
    const { scripts } = JSON.parse(readFileSync(resolve(import.meta.dirname, '../../package.json'), 'utf8'));
    expect(await exec(scripts.prepare, { cwd: scratch(), shell: true })).toEqual({ stdout: '', stderr: '' });
  });

  test('suggests commands that need no pillion on PATH', async () => {
    const { run, start, cwd } = terminal();
    expect((await run('init', 'a', '-t', 'python')).stdout).toContain('  npx pillion dev a\n');
    const { stdout } = await start(['init', 'b c', '-t', 'javascript']).ended;
    const version = `${/^ +(.*) dev ['"]b c['"]$/m.exec(stdout)?.[1]} --version`;
    expect((await exec(version, { cwd, shell: true })).stdout).toMatch(/^\d+\.\d+/);
  });

  test('leaves a folder that is not empty alone', async () => {
    const { run, cwd } = terminal();
    expect(await run('init', '.')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is not empty'),
    });
    expect(readdirSync(cwd)).toEqual(['node_modules']);
  });
});

describe('call', () => {
  const guard = () =>
    sdkExtension(
      'guard',
      `intercept: { 'input.receive': ({ text }, { config }) => {
        console.log('seen\\u001b[2J');
        if (text === 'throw') throw new Error('no good');
        return text === 'bad' ? { decision: 'block', reason: 'too bad' } : { decision: 'replace', patch: { text: text + (config?.suffix ?? '!') } };
      } }`,
      { runtime: onInput },
    );

  test('prints the result of intercept, with an honest exit code', async () => {
    const { path } = guard();
    const { run, json } = terminal();
    const [passed, blocked, failed] = await Promise.all([
      run('call', path, 'input.receive', '{"text":"hi"}', '--json', '--config', '{"suffix":"?"}'),
      run('call', path, 'input.receive', '{"text":"bad"}'),
      json('call', path, 'input.receive', '{"text":"throw"}'),
    ]);
    expect(JSON.parse(passed.stdout)).toEqual({
      ok: true,
      outcome: 'continue',
      payload: { text: 'hi?' },
      generation: 1,
      skipped: [],
    });
    expect(passed).toMatchObject({ code: 0, stderr: 'guard │ seen\n' });
    expect(blocked).toMatchObject({ code: 3, stdout: expect.stringContaining('block by guard: too bad') });
    expect(failed).toMatchObject({
      code: 1,
      error: { code: 'EXTENSION_ERROR', message: expect.stringContaining('no good') },
    });
  });

  test('names what is wrong with its input', async () => {
    const { path } = guard();
    const { run } = terminal();
    const [json, point, unheard, folder] = await Promise.all([
      run('call', path, 'input.receive', '{text}'),
      run('call', path, 'input.recieve', '{}'),
      run('call', path, 'tool.after', '{"name":"ls"}'),
      run('call', 'nowhere', 'input.receive', '{}'),
    ]);
    expect(json).toMatchObject({ code: 2, stderr: expect.stringContaining('The payload is not JSON') });
    expect(point).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Did you mean "input.receive"?'),
    });
    expect(unheard).toMatchObject({ code: 0, stderr: expect.stringContaining('does not list "tool.after"') });
    expect(folder).toMatchObject({ code: 1, stderr: expect.stringContaining('does not exist') });
  });

  test("takes a host's contract in TypeScript, whatever that holds open, and a payload from stdin", async () => {
    const { path } = sdkExtension(
      'tagger',
      `intercept: { 'note.save': ({ body }) => ({ decision: 'replace', patch: { body: body + ' #todo' } }) }`,
      {
        runtime: { intercepts: ['note.save'] },
      },
    );
    const { start, cwd } = terminal();
    writeFileSync(
      join(cwd, 'contract.ts'),
      `import { defineHookPoint } from 'pillion/contract';
       const payload = { '~standard': { version: 1, vendor: 'test', validate: (value: unknown) => ({ value }) } } as const;
       setInterval(() => {}, 1000);
       export const noteHooks = { 'note.save': defineHookPoint({ payload }) };`,
    );
    const { child, ended } = start(['call', path, 'note.save', '-', '--contract', 'contract.ts', '--json']);
    child.stdin.end('{"body":"milk"}');
    expect(JSON.parse((await ended).stdout).payload).toEqual({ body: 'milk #todo' });
  });

  test('streams a model as text, and Ctrl-C leaves no process', async () => {
    const { path } = sdkExtension(
      'model',
      `providers: { 'fake/echo': { async *stream({ messages }) {
        yield { type: 'text', text: messages[0].content + '\\u001b]0;title\\u0007 from ' + process.pid + '.' };
        await new Promise(() => {});
      } } }`,
      { runtime: { capabilities: ['providers'] } },
    );
    const { child, until, ended } = terminal().start(['call', path, 'plugin/model/fake/echo', 'Hello']);
    const [, pid] = await until(/^Hello from (\d+)\./);
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 130, stderr: '' });
    expect(isRunning(Number(pid))).toBe(false);
  });

  test('ends an endless stream when its readers have gone', async () => {
    const { path } = sdkExtension(
      'model',
      `providers: { 'fake/echo': { async *stream() {
        for (;;) { console.log('more'); yield { type: 'text', text: 'x' }; await new Promise((resolve) => setTimeout(resolve, 10)); }
      } } }`,
      { runtime: { capabilities: ['providers'] } },
    );
    const { child, ended } = terminal().start(['call', path, 'plugin/model/fake/echo', 'Hello']);
    child.stdout.destroy();
    child.stderr.destroy();
    expect((await ended).code).toBe(0);
  });
});

test('check names each way in which a sidecar does not conform', async () => {
  const { path } = plainExtension(
    'sloppy',
    `hello: { providers: [{ ref: 'plugin/sloppy/fake/deaf' }] },
    on: {
      'extension/intercept': ({ event }) => event === 'tool.before' ? { decision: 'allow' } : (console.log('debug'), { decision: 'continue' }),
      'check/unknown': () => ({}),
      'extension/event': ({ event }) => void (event === 'session.end' && process.exit(5)),
      'extension/provider/stream/open': ({ streamId }) => (setTimeout(() => notify('extension/provider/stream/chunk', { streamId, seq: 1, chunk: { type: 'text', text: 'x' } })), { accepted: true }),
      'extension/provider/stream/cancel': () => undefined,
      'extension/shutdown': () => process.exit(4),
    }`,
    {
      runtime: {
        intercepts: ['input.receive', 'tool.before', 'session.start', 'session.end'],
        capabilities: ['providers'],
      },
    },
  );
  const { code, checks } = await terminal().json('check', path);
  const outcomes = (checks as { name: string; status: string; error?: { message: string } }[]).map(
    ({ name, status, error }) => [name, error?.message ?? status],
  );
  expect(code).toBe(1);
  expect(Object.fromEntries(outcomes)).toEqual({
    handshake: 'passed',
    'input.receive': 'It printed on stdout: debug',
    'tool.before': expect.stringContaining('answered "allow"'),
    'session.start': 'passed',
    'session.end': expect.stringContaining('code 5'),
    'plugin/sloppy/fake/deaf': expect.stringContaining('did not accept a cancel'),
    'unknown methods': 'A request for an unknown method got a result.',
    'exit when stdin closes': 'passed',
    shutdown: 'It did not answer the request to shut down.',
  });
});

test('dev waits out a broken start, reloads edits, rolls back, takes calls and stops cleanly', async () => {
  const extension = sdkExtension('rewriter', 'broken code', {
    runtime: onInput,
    top: { contributes: { tools: ['add'] } },
  });
  const { child, until, ended } = terminal().start(['dev', extension.path]);
  const [url] = await until(/http:\/\/127\.0\.0\.1:\S+/);
  expect((await fetch(url)).status).not.toBe(403);
  await until(/SyntaxError[^]*Waiting for an edit/);

  extension.edit(appends(' one'));
  await until(/Watching for edits/);
  extension.edit(
    `${appends(' two')}, tools: { add: { run: ({ a, b }) => a + b } }`,
    "console.log('pid', process.pid)",
  );
  const [, pid] = await until(/rewriter │ pid (\d+)/);
  await until(/reloaded rewriter/);
  extension.write('pillion.json', '{ "name": ');
  await until(/rolled back[^]*pillion\.json:1/);
  child.stdin.write('input.receive {"text": "hi"}\n');
  await until(/"hi two"/);
  child.stdin.write('tools/add {"a": 1, "b": 2}\n');
  await until(/"structuredContent": 3/);

  child.kill('SIGINT');
  expect((await ended).code).toBe(130);
  expect(isRunning(Number(pid))).toBe(false);
});

test('dev does not show a secret as it is typed, and takes calls again after it', async () => {
  needs('python3');
  const asks = `intercept: { 'input.receive': async ({ text }, ctx) => {
    const answer = await ctx.ui.input('Key?', { secret: text === 'secret' });
    return { decision: 'replace', replacement: { text: 'length ' + answer.length } };
  } }`;
  const { path } = sdkExtension('asker', asks, { runtime: { ...onInput, capabilities: ['ui'] } });
  const wrapper = ['python3', '-c', 'import pty, sys; pty.spawn(sys.argv[1:])'];
  const { child, until, ended } = terminal().start(['dev', path, '--no-inspect'], { wrapper });
  await until(/Watching for edits/);
  for (const [kind, typed, length] of [
    ['secret', 'hushed!\x7f', 6],
    ['plain', 'aloud', 5],
  ]) {
    child.stdin.write(`input.receive {"text": "${kind}"}\r`);
    await until(/Key\?[^]*> /);
    child.stdin.write(`${typed}\r`);
    await until(new RegExp(`length ${length}`));
  }
  child.stdin.write('\x03');
  const { stdout } = await ended;
  expect(stdout.match(/hushed|aloud/g)).toEqual(['aloud']);
});

test("chart prints our machines and a module's", async () => {
  const { run, cwd } = terminal();
  const xstate = JSON.stringify(
    resolve(import.meta.dirname, '../../node_modules/xstate/dist/xstate.cjs.mjs'),
  );
  writeFileSync(
    join(cwd, 'door.mjs'),
    `import { createMachine } from ${xstate}; export const door = createMachine({ initial: 'shut', states: { shut: { on: { push: 'ajar' } }, ajar: {} } });`,
  );
  const [sidecar, door, slip] = await Promise.all([
    run('chart', 'sidecar'),
    run('chart', 'door.mjs', '-f', 'svg'),
    run('chart', 'relaod'),
  ]);
  expect(sidecar.stdout).toMatch(/stateDiagram[^]*degraded/);
  expect(door.stdout).toMatch(/<svg[^]*ajar/);
  expect(slip).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "reload"?') });
});

test('trace replays a recording, finds a doctored step, and serves it', async () => {
  const { host } = testHost([sdkExtension('rewriter', appends('!'), { runtime: onInput })]);
  const recording = record(host);
  await host.start();
  await host.stop();
  const [good, doctored] = [join(scratch(), 'good.ndjson'), join(scratch(), 'doctored.ndjson')];
  await recording.saveTrace(good);
  await recording.close();
  writeFileSync(doctored, readFileSync(good, 'utf8').replaceAll('"value":"ready"', '"value":"loaded"'));

  const { run, start } = terminal();
  const [agreed, diverged] = await Promise.all([
    run('trace', good, '--replay'),
    run('trace', doctored, '--replay'),
  ]);
  expect(agreed).toMatchObject({ code: 0, stdout: expect.stringContaining('The machines agree') });
  expect(diverged).toMatchObject({ code: 1, stdout: expect.stringMatching(/diverged.*rewriter/) });
  const served = start(['trace', good]);
  await served.until(/http:\/\/127\.0\.0\.1:\S+\n/);
  served.child.kill('SIGINT');
  expect((await served.ended).code).toBe(130);
});

test('every verb has help with an example, and a slip is a usage error', async () => {
  const { run } = terminal();
  const names = verbs.map(({ usage }) => usage.split(' ')[0]);
  for (const name of names)
    expect(await run(name, '--help')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Example:\n  pillion ${name}`),
    });
  expect(await terminal().json('list', '--bogus')).toMatchObject({
    code: 2,
    error: { code: 'INVALID_OPTIONS' },
  });
  for (const flag of ['--app', '--workspace'])
    expect(await run('list', flag, '../nowhere')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(flag),
    });
  expect(await run('instal')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean install?'),
  });
});
