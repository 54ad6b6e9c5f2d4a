import { Command } from 'commander';
import { expect, test } from 'vitest';
import { reservedCommands } from '../../src/entries/contract.js';
import { callGatewayMethod, matchCommand, mountCliCommands, runCommand } from '../../src/entries/index.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
import { contributor } from './contributor.js';

const conflictsOf = ({ diagnostics = [] }) => diagnostics.map(({ message }) => message);

test('slash commands are matched in a line, authorized, and given their arguments as text', async () => {
  const first = contributor(
    'first',
    `commands: {
      Deploy: { acceptsArgs: true, aliases: ['ship', 'help'], run: (input) => ({ text: 'ok\\x1b[2J', input, runs: ++runs }) },
      ping: { requireAuth: false, run: () => 'pong' },
      broken: { run() { throw new Error('the password is swordfish'); } },
      status: { run: () => 'mine' },
    }`,
    { before: 'let runs = 0;' },
  );
  const second = contributor('second', `commands: { deploy: { run: () => 'second' } }`);
  const { host, report } = await startedHost([first, second]);
  expect(reservedCommands).toHaveLength(31);
  expect(host.list('commands').map(({ id }) => id)).toEqual(['Deploy', 'ping', 'broken']);
  expect(conflictsOf(report)).toEqual([
    expect.stringMatching(/"status" of "first".*reserved/),
    expect.stringMatching(/"deploy" of "second".*"Deploy" of "first"/),
    expect.stringMatching(/alias "help".*reserved/),
  ]);

  for (const line of ['ping', 'say /ping', '/ping now', '/pings', '/ping/x', '/', '/help'])
    expect([line, matchCommand(host, line), await runCommand(host, line)]).toEqual([
      line,
      undefined,
      undefined,
    ]);
  expect(await runCommand(host, ' /PING ')).toMatchObject({ ok: true, reply: { text: 'pong' } });
  expect(await host.invoke('commands', 'ping', undefined)).toEqual({ text: 'pong' });
  expect((await rejection(host.invoke('commands', 'ping', { args: 'now' }))).code).toBe('INVALID_PAYLOAD');

  expect((await rejection(host.invoke('commands', 'deploy', {}))).code).toBe('NOT_AUTHORIZED');
  for (const sender of [undefined, { authorized: false }, { authorized: 'false' }, { authorized: 1 }])
    expect(await runCommand(host, '/ship', sender as never)).toMatchObject({ ok: false });
  expect((await runCommand(host, '/ship'))?.reply).toEqual({ text: 'You may not run /Deploy.' });

  const args = '$(date) "a  b"; `x`\n\t*';
  const sender = { authorized: true, senderId: 'u1', thread: 7 };
  expect((await runCommand(host, `/SHIP  ${args}\x07`, sender))?.reply).toEqual({
    text: 'ok',
    input: { ...sender, args, line: `/SHIP  ${args}` },
    runs: 1,
  });
  const long = await host.invoke('commands', 'ship', { authorized: true, args: `\0${'x'.repeat(6000)}😀y` });
  expect(long).toMatchObject({ input: { args: `${'x'.repeat(6000)}😀y` } });

  expect(await runCommand(host, '/broken', sender)).toMatchObject({
    ok: false,
    reply: { text: '/broken failed.' },
    error: { code: 'EXTENSION_ERROR', extension: 'first' },
  });
});

const cli = `cliCommands: {
  notes: {
    description: 'Keeps \\x1b]0;title\\x07notes',
    aliases: ['n', 'b'],
    options: { verbose: { short: 'v' } },
    commands: {
      add: {
        aliases: ['new'],
        arguments: [{ name: 'title', description: 'Its first line' }, { name: 'words', optional: true, variadic: true }],
        options: {
          'no-color': {},
          tag: { type: 'string', short: 't', multiple: true, choices: ['a', 'b'] },
          book: { type: 'string', default: 'inbox' },
        },
        run: ({ args, options }) => JSON.stringify({ args, options }),
      },
    },
  },
  noisy: { async run(_, ctx) { void ctx.stdout('one\\x1b[2J\\r'); void ctx.stderr('two'); return { stdout: '😀'.repeat(40000), exitCode: 3 }; } },
  broken: { run(_, ctx) { void ctx.stdout('so far'); throw new Error('no \\x1b[31mdisk'); } },
  waits: { run: (_, ctx) => new Promise(() => { ctx.signal.onabort = () => ctx.log.info('interrupted'); void ctx.stdout('waiting'); }) },
  lines: { run(_, ctx) { for (let n = 0; n < 1000; n++) void ctx.stdout('line\\n'); } },
  floods: { run(_, ctx) { for (let n = 0; n < 99; n++) void ctx.stdout('x'.repeat(1 << 20)); } },
  git: { raw: true, run: ({ argv }) => JSON.stringify(argv) },
  build: { run: () => 'not the host' },
}`;

test('CLI commands mount on a commander program, beside its own', async () => {
  const extension = contributor('tool', cli);
  const { host, seen } = await startedHost([extension]);
  async function run(...argv: string[]) {
    const result = { stdout: '', stderr: '', exitCode: -1 };
    const interrupt = new AbortController();
    const program = new Command('app').exitOverride().configureOutput({
      writeOut: (text) => (result.stdout += text) === 'waiting' && interrupt.abort(),
      writeErr: (text) => (result.stderr += text),
    });
    program
      .command('build')
      .alias('b')
      .action(() => void Object.assign(result, { stdout: 'the host' }));
    mountCliCommands(host, program, { signal: interrupt.signal, onExit: (code) => (result.exitCode = code) });
    await program.parseAsync(argv, { from: 'user' }).catch(({ exitCode }) => (result.exitCode = exitCode));
    return result;
  }
  const printed = async (...argv: string[]) => JSON.parse((await run(...argv)).stdout);

  expect(await printed('n', 'new', '$(x)', 'p', 'q', '-v', '-t', 'a', '--tag=b', '--no-color')).toEqual({
    args: { title: '$(x)', words: ['p', 'q'] },
    options: { verbose: true, 'no-color': true, tag: ['a', 'b'], book: 'inbox' },
  });
  const plain = await host.invoke('cliCommands', 'notes', { command: ['add'], args: { title: 't' } });
  expect(plain).toEqual(await run('notes', 'add', 't'));
  expect(JSON.parse(plain.stdout)).toEqual({
    args: { title: 't', words: [] },
    options: { tag: [], book: 'inbox' },
  });
  for (const argv of [['a', '--help', '-x'], ['a', '--', '-x'], ['-x', '--', 'a', '--'], ['--'], []])
    expect(await printed('git', ...argv)).toEqual(argv);

  const noisy = { stdout: `one\n${'😀'.repeat(40000)}`, stderr: 'two', exitCode: 3 };
  expect(await run('noisy')).toEqual(noisy);
  expect(await host.invoke('cliCommands', 'noisy', {})).toEqual(noisy);
  expect(await collect(host.invoke('cliCommands', 'lines', {}, { operation: 'stream' }))).toEqual([
    { stdout: 'line\n'.repeat(1000) },
    { exitCode: 0 },
  ]);
  const flood = await run('floods');
  expect([flood.stdout.length >> 20, flood.exitCode]).toEqual([16, 1]);
  expect(flood.stderr).toMatch(/16 MiB ahead of its reader.*Await/);
  expect((await rejection(host.invoke('cliCommands', 'floods', {}))).message).toMatch(/8 MiB.*'stream'/);
  expect(await run('broken')).toEqual({
    stdout: 'so far',
    stderr: expect.stringContaining('no disk'),
    exitCode: 1,
  });
  expect(await run('waits')).toEqual({ stdout: 'waiting', stderr: '', exitCode: 130 });
  await seen('log', ({ message }) => message === 'interrupted');

  expect((await run('--help')).stdout).toMatch(/notes\|n \[options\] +Keeps notes/);
  expect((await run('notes', 'add', '--help')).stdout).toMatch(
    /<title> \[words\.\.\.\][^]*Its first line[^]*--tag/,
  );
  expect(await run('notes')).toMatchObject({
    stderr: expect.stringContaining('Usage: app notes'),
    exitCode: 1,
  });
  expect((await run('notes', 'add')).stderr).toContain("missing required argument 'title'");
  expect((await run('notes', 'add', 't', '-t', 'c')).stderr).toContain('Allowed choices are a, b');
  for (const name of ['build', 'b']) expect((await run(name)).stdout).toBe('the host');

  const add = { command: ['add'], args: { title: 't' } };
  for (const [input, problem] of [
    [{}, 'input.command: needs one of add'],
    [{ command: ['constructor'] }, 'input.command: there is no "constructor"'],
    [{ command: ['add'] }, 'input.args.title: is required'],
    [{ ...add, options: { verbos: true } }, 'input.options.verbos: there is none'],
    [{ ...add, options: { tag: 'a' } }, 'input.options.tag: expected array'],
    [{ ...add, options: { tag: ['c'] } }, 'input.options.tag: expected one of a, b'],
    [{ ...add, argv: ['x'] }, 'input.argv: is only for a raw command'],
  ] as const)
    expect((await rejection(host.invoke('cliCommands', 'notes', input as never))).message).toContain(problem);

  const program = new Command('app');
  program.command('build').alias('b');
  expect(conflictsOf(mountCliCommands(host, program))).toEqual([
    expect.stringMatching(/alias "b" of the CLI command "notes" of "tool".*the host/),
    expect.stringMatching(/CLI command "build" of "tool".*the host/),
  ]);
  extension.edit(`cliCommands: { git: { run() {} } }`);
  await host.reload();
  expect(mountCliCommands(host, program)).toEqual({ mounted: ['git'], diagnostics: [] });
  expect(program.commands.map((command) => command.name())).toEqual(['build', 'git']);
});

test('gateway methods answer with a payload, their own refusal, or an error that tells nothing', async () => {
  const methods = contributor(
    'methods',
    `gatewayMethods: {
      'notes.get': {
        parameters: { type: 'object', properties: { id: { type: 'number' } }, required: ['id'] },
        run({ id }, ctx) {
          if (id === 0) throw new GatewayError('NO_NOTE', 'There is no such note.', { id });
          return { id, client: ctx.client, scope: ctx.scope };
        },
      },
      health: { run: () => 'mine' },
      throws: { run() { throw new Error('at /srv/secret'); } },
      hangs: { run: () => new Promise(() => {}) },
      dies: { run: () => process.exit(3) },
    }`,
    { before: "import { GatewayError } from 'pillion/sdk';" },
  );
  const { host, report } = await startedHost([methods], {
    contributions: { gatewayMethods: { reserved: ['health'] } },
  });
  expect(conflictsOf(report)).toEqual([expect.stringMatching(/"health" of "methods".*reserved/)]);

  expect(await host.invoke('gatewayMethods', 'notes.get', { id: 1 })).toEqual({ id: 1 });
  expect(
    await callGatewayMethod(
      host,
      'notes.get',
      { id: 1 },
      { client: { role: 'admin', token: 't' }, scope: 's' },
    ),
  ).toEqual({
    ok: true,
    payload: { id: 1, client: { role: 'admin' }, scope: 's' },
  });
  const error = { code: 'NO_NOTE', message: 'There is no such note.', details: { id: 0 } };
  expect(await callGatewayMethod(host, 'notes.get', { id: 0 })).toEqual({ ok: false, error });
  expect(await rejection(host.invoke('gatewayMethods', 'notes.get', { id: 0 }))).toMatchObject({
    code: 'METHOD_REFUSED',
    details: error,
  });

  for (const [name, code, message, timeoutMs] of [
    ['notes.get', 'INVALID_PARAMS', expect.stringContaining('id')],
    ['health', 'UNKNOWN_METHOD', 'There is no such method.'],
    ['throws', 'INTERNAL', 'The method failed.'],
    ['hangs', 'TIMEOUT', 'The method did not answer in time.', 20],
    ['dies', 'UNAVAILABLE', 'The method is not available now.'],
  ])
    expect(await callGatewayMethod(host, name, {}, { timeoutMs })).toEqual({
      ok: false,
      error: { code, message },
    });
});
