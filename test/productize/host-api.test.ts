import { execFile } from 'node:child_process';
import { statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { standardHooks } from '../../src/entries/contract.js';
import { productizeHooks } from '../../src/entries/productize.js';
import { wireLimits } from '../../src/base/limits.js';
import type { Loose } from '../host/puppet.js';
import { aTask, base64, driven, driver, folder } from './driver.js';

const DEMO = '.productize/tasks/demo';
const valid = {
  'host.events.subscribe': ['events.read', { kinds: [] }],
  'host.events.publish': ['events.publish', { kind: 'a' }],
  'host.tasks.list': ['tasks.read', { workflow: 'demo' }],
  'host.tasks.get': ['tasks.read', { workflow: 'demo', number: 1 }],
  'host.tasks.create': ['tasks.create', aTask('One')],
  'host.runs.start': ['runs.start', { runtime: {} }],
  'host.artifacts.read': ['artifacts.read', { path: 'a' }],
  'host.artifacts.write': ['artifacts.write', { path: 'a', content: '' }],
  'host.memory.read': ['memory.read', { workflow: 'demo' }],
  'host.memory.write': ['memory.write', { workflow: 'demo', content: 'a' }],
} as const;
const internal = (error: string) => ({ code: -32603, data: { error: expect.stringContaining(error) } });

function heard(host: Loose) {
  const events: Loose[] = [];
  host.subscribe('*', ({ kind, payload }: Loose) => void events.push({ kind, payload }));
  return events;
}

describe('refusals', () => {
  test('each method needs its capability, as accepted in the handshake; prompts need none', async () => {
    const { call, tree } = await driven({ members: "hello: { accepted_capabilities: ['prompt.mutate'] }" });
    for (const [method, [capability, params]] of Object.entries(valid)) {
      expect(await call(method, params)).toEqual({
        code: -32001,
        message: 'Capability denied',
        data: { method, required: [capability], granted: ['prompt.mutate'] },
      });
    }
    expect((await call('host.tasks.list', { nonsense: 1 })).code).toBe(-32001);
    expect(await call('host.prompts.render', { template: 'system_addendum' })).toEqual({ rendered: '' });
    expect(tree()).toEqual([]);
  });

  test('unknown methods and bad params get their code and data, and change nothing', async () => {
    const { call, tree } = await driven();
    for (const method of ['host.tasks.delete', 'host.tasks', 'state.get', 'host.state.get', 'nothing'])
      expect(await call(method, {})).toEqual({ code: -32601, message: 'Method not found', data: { method } });

    for (const [method, [, params]] of Object.entries(valid)) {
      const refusal = (error: string) => ({
        code: -32602,
        message: 'Invalid params',
        data: expect.objectContaining({ error: expect.stringContaining(error) }),
      });
      expect(await call(method, { ...params, extra: 1 })).toEqual(refusal('extra'));
      expect(await call(method)).toEqual(refusal(''));
    }
    for (const content of ['hello world', 'aGk', 'a-_a', 7]) {
      const { data } = await call('host.artifacts.write', { path: 'a', content });
      expect(data).toEqual({ method: 'host.artifacts.write', error: expect.stringContaining('content') });
    }

    const task = (frontmatter: object) => aTask('One', { frontmatter: { type: 'docs', ...frontmatter } });
    for (const [method, params, field] of [
      ['host.events.publish', { kind: ' ' }, 'kind'],
      ['host.tasks.get', { workflow: 'demo', number: 0 }, 'number'],
      ['host.tasks.create', aTask(' '), 'title'],
      ['host.tasks.create', aTask('One', { body: null }), 'body'],
      ['host.tasks.create', task({ status: 'done' }), 'frontmatter.status'],
      ['host.tasks.create', task({ complexity: 'huge' }), 'frontmatter.complexity'],
      ['host.artifacts.read', {}, 'path'],
      ['host.artifacts.write', { content: '' }, 'path'],
      ['host.memory.write', { workflow: 'demo', task_file: 'a/..' }, 'task_file'],
      ['host.prompts.render', {}, 'template'],
      ['host.runs.start', { runtime: { mode: 'other' } }, 'runtime.mode'],
      ['host.runs.start', { runtime: { run_id: '../a' } }, 'runtime.run_id'],
    ] as const) {
      const { code, data } = await call(method, params);
      expect({ code, data }).toEqual({ code: -32602, data: { method, field, error: expect.any(String) } });
    }
    expect((await call('host.tasks.create', task({ type: '' }))).data.allowed_types).toHaveLength(8);
    for (const workflow of ['', '..', 'a/b', 'a\\b', '.hidden', '_archived']) {
      const { code, data } = await call('host.memory.write', { workflow, content: 'a' });
      expect({ code, data }).toEqual({
        code: -32602,
        data: { field: 'workflow', error: expect.any(String) },
      });
    }
    expect(await call('host.memory.write', { workflow: 'demo', mode: 'add' })).toMatchObject(internal('add'));
    expect(await call('host.tasks.get', { workflow: 'demo', number: 1 })).toMatchObject(internal('task_01'));
    expect(await call('host.artifacts.read', { path: 'missing' })).toMatchObject(internal('missing'));
    expect(await call('host.runs.start', { runtime: {} })).toMatchObject(internal('cannot start runs'));
    expect(tree()).toEqual([]);
  });

  test('no path leaves the workspace, by dots or by a link', async () => {
    const { call, root, write } = await driven();
    const outside = folder(join(dirname(root), 'outside'));
    outside.write('secret', 'secret');
    write('.productize/tasks/kept/task_01.md', '---\nstatus: pending\n---\n');
    symlinkSync(outside.root, join(root, 'out'));
    symlinkSync(outside.root, join(root, DEMO));
    symlinkSync(join(outside.root, 'new'), join(root, 'dangling'));

    const reason = 'path_out_of_scope';
    for (const path of ['../outside/secret', 'out/secret', 'dangling', join(outside.root, 'secret')]) {
      for (const [method, more] of [
        ['host.artifacts.read'],
        ['host.artifacts.write', { content: '' }],
      ] as const) {
        expect(await call(method, { path, ...more })).toEqual({
          code: -32001,
          message: 'Capability denied',
          data: { method, reason, path, allowed_roots: ['.productize/', root] },
        });
      }
    }
    for (const [method, [, params]] of Object.entries(valid).filter(([name]) => /tasks|memory/.test(name)))
      expect(await call(method, params)).toMatchObject({ code: -32001, data: { method, reason } });
    expect([outside.tree(), outside.read('secret')]).toEqual([['secret'], 'secret']);
  });

  test('a process that was told to shut down may ask nothing more', async () => {
    const calls = JSON.stringify([
      ...Object.entries(valid).map(([name, [, it]]) => [name, it]),
      ['host.a.b', {}],
    ]);
    const { host, extension, tree } = await driven({
      members: `async shutdown() { for (const it of ${calls}) await call(...it); return {}; }`,
    });
    await host.stop();
    const refusal = {
      code: -32004,
      message: 'Shutdown in progress',
      data: { deadline_ms: expect.any(Number) },
    };
    expect(extension.frames().flatMap(({ error }) => error ?? [])).toEqual(Array(11).fill(refusal));
    expect(tree()).toEqual([]);
  });

  test('nor may one that has said that it is not well', async () => {
    const { extension, seen } = await driven({
      subprocess: { health_check_period: '20ms' },
      members: `async health_check() {
        if ((await call('host.memory.read', { workflow: 'demo' })).error) console.error('refused');
        return { healthy: false };
      }`,
    });
    await seen('log', ({ message }) => message === 'refused');
    expect(extension.frames().find(({ error }) => error).error).toEqual({
      code: -32003,
      message: 'Not initialized',
      data: { allowed_methods: ['initialize'] },
    });
  });
});

describe('tasks', () => {
  test('a task is written with its front matter and its row, announced, and read back', async () => {
    const { host, call, read, root } = await driven();
    const events = heard(host);
    expect(await call('host.tasks.list', { workflow: 'demo' })).toEqual([]);
    const frontmatter = { type: 'test', complexity: 'high', dependencies: ['task_07', ' ', 'no'] };
    const created = await call('host.tasks.create', {
      ...aTask('A | b:  c', { body: '\n Do it. \n', frontmatter }),
      Update_Index: true,
    });

    const body = '# Task 01: A | b:  c\n\nDo it.\n';
    const path = `${DEMO}/task_01.md`;
    expect(created).toEqual({
      ...{ workflow: 'demo', number: 1, path, status: 'pending', title: 'A | b:  c', type: 'test' },
      ...{ complexity: 'high', dependencies: ['task_07', 'no'], body },
    });
    expect(read(path)).toBe(
      `---\nstatus: pending\ntitle: "A | b:  c"\ntype: test\ncomplexity: high\ndependencies:\n  - task_07\n  - "no"\n---\n\n${body}`,
    );
    expect(read(`${DEMO}/_tasks.md`)).toBe(
      '# Demo - Task List\n\n## Tasks\n\n| # | Title | Status | Complexity | Dependencies |\n' +
        '| --- | --- | --- | --- | --- |\n| 01 | A \\| b: c | pending | high | task_07, no |\n',
    );
    expect(statSync(join(root, path)).mode & 0o777).toBe(0o600);
    expect(await call('host.tasks.get', { workflow: 'demo', number: 1 })).toEqual(created);
    expect(await call('host.tasks.list', { workflow: 'demo' })).toEqual([created]);

    await host.flush();
    const where = { tasks_dir: join(root, DEMO) };
    expect(events).toMatchObject([
      {
        kind: 'task.file_updated',
        payload: { ...where, task_name: 'task_01.md', file_path: join(root, path), new_status: 'pending' },
      },
      { kind: 'task.metadata_refreshed', payload: { ...where, total: 1, completed: 0, pending: 1 } },
    ]);
  });

  test("people's own files are read as they are, and kept as they are", async () => {
    const { call, read, write, tree } = await driven({}, { productize: { taskTypes: ['docs', 'spike'] } });
    write(
      `${DEMO}/task_100.md`,
      '\uFEFF---\r\nstatus: completed\r\ntitle: 1.10\r\ndependencies:\r\n---\r\n\r\nText',
    );
    write(`${DEMO}/task_09.md`, '---\nstatus: blocked\nowner: { name: me }\n---');
    write(`${DEMO}/task_00.md`, 'not a task');
    write(`${DEMO}/task_05.md/file`, 'nor is a folder');
    expect(await call('host.tasks.list', { workflow: 'demo' })).toEqual([
      { workflow: 'demo', number: 9, path: `${DEMO}/task_09.md`, status: 'blocked' },
      {
        workflow: 'demo',
        number: 100,
        path: `${DEMO}/task_100.md`,
        status: 'completed',
        title: '1.10',
        body: 'Text',
      },
    ]);

    const spike = aTask('Try', { frontmatter: { type: 'spike' }, update_index: true });
    write(`${DEMO}/_tasks.md`, '| Other | Table |\n|-|-|\n');
    const before = tree();
    expect(await call('host.tasks.create', spike)).toMatchObject(internal('_tasks.md has no table'));
    expect(tree()).toEqual(before);

    const table =
      'Intro\r\n\r\n|#|Title|Status|Complexity|Dependencies|\r\n|-|-|-|-|-|\r\n|09|Old|blocked|-|-|\r\n';
    write(`${DEMO}/_tasks.md`, `${table}\r\nNotes`);
    expect((await call('host.tasks.create', spike)).number).toBe(101);
    expect(read(`${DEMO}/_tasks.md`)).toBe(`${table}| 101 | Try | pending | - | - |\r\n\r\nNotes`);

    for (const text of [
      'No front matter',
      '---\ntitle: A\n---\n',
      '---\nstatus: [\n---\n',
      '---\n- a\n---\n',
      `---\nstatus: ${'a'.repeat(64 * 1024)}\n---\n`,
    ]) {
      write(`${DEMO}/task_02.md`, text);
      expect(await call('host.tasks.list', { workflow: 'demo' })).toMatchObject(internal('task_02.md'));
    }
    for (const number of [2, 3, 4])
      write(`${DEMO}/task_0${number}.md`, '---\nstatus: a\n---\n'.padEnd(3 << 20));
    expect((await call('host.tasks.list', { workflow: 'demo' })).data.reason).toBe('message_too_large');
  });

  test('a Compozy extension works in .compozy, where the index may be a graph', async () => {
    const { call, read, write } = await driven({ flavor: 'compozy' });
    const head = '---\nschema_version: "compozy.tasks/v2"\n# Kept\ngraph:\n  nodes:\n';
    const node = (id: string) => `    - id: ${id}\n      file: ${id}.md\n`;
    write('.compozy/tasks/demo/task_01.md', '---\nstatus: pending\n---\n');
    write('.compozy/tasks/demo/_tasks.md', `${head}${node('task_01')}  edges: []\n---\n\n# Tasks\n`);
    const frontmatter = { type: 'docs', dependencies: ['task_01'] };
    const { path } = await call('host.tasks.create', aTask('Two', { frontmatter, update_index: true }));
    expect(path).toBe('.compozy/tasks/demo/task_02.md');
    expect(read('.compozy/tasks/demo/_tasks.md')).toBe(
      `${head}${node('task_01')}${node('task_02')}  edges:\n    - from: task_01\n      to: task_02\n---\n\n# Tasks\n`,
    );
    expect((await call('host.artifacts.read', { path: '..' })).data.allowed_roots[0]).toBe('.compozy/');
  });

  test('a task whose row cannot be written is taken back', async () => {
    const { call, write, read, tree, host } = await driven();
    const events = heard(host);
    const table = '| # | Title | Status | Complexity | Dependencies |\n';
    // It can be read, and with one more row it is too large to be written.
    const index = table.padStart(wireLimits.fileBytes, `${'-'.repeat(1023)}\n`).replace('-|', '\n|');
    write(`${DEMO}/_tasks.md`, index);
    const before = tree();
    expect(await call('host.tasks.create', aTask('One', { update_index: true }))).toMatchObject(
      internal('4 MiB'),
    );
    expect([tree(), read(`${DEMO}/_tasks.md`) === index, events]).toEqual([before, true, []]);
    expect(await call('host.tasks.create', aTask('Two'))).toMatchObject({ number: 1 });
  });

  test('tasks created at once, by two host processes, each get a number and a row', async () => {
    const { root, read, tree } = folder();
    const script = folder(dirname(root));
    script.write(
      'host.mjs',
      `import { existsSync, writeFileSync } from 'node:fs';
      import { setTimeout } from 'node:timers/promises';
      import { createHost } from 'pillion';
      import { productizeHooks as hooks } from 'pillion/productize';
      const [path, me, other, prompt_text] = process.argv.slice(2);
      const host = createHost({ extensions: [{ path, required: true }], hooks, workspaceRoot: 'workspace' });
      await host.start();
      writeFileSync(me, '');
      while (!existsSync(other)) await setTimeout(2);
      console.log((await host.intercept('prompt.post_build', { prompt_text })).payload.prompt_text);
      await host.stop();`,
    );
    const run = async (me: string, other: string) => {
      const calls = [1, 2, 3, 4].map((n) => ['host.tasks.create', aTask(me + n, { update_index: true })]);
      const args = [
        'host.mjs',
        driver({ hooks: ['artifact.pre_write'] }).path,
        me,
        other,
        JSON.stringify(calls),
      ];
      const env = { ...process.env, PILLION_HOME: join(script.root, 'home') };
      const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: script.root, env });
      return JSON.parse(stdout).map((frame: Loose) => frame.result ?? frame.error);
    };
    const tasks = (await Promise.all([run('a', 'b'), run('b', 'a')])).flat();

    expect(tasks.map(({ number }) => number).sort((a, b) => a - b)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    for (const { path, number, title } of tasks) {
      expect(read(path)).toContain(`# Task 0${number}: ${title}\n`);
      expect(read(`${DEMO}/_tasks.md`)).toContain(`| 0${number} | ${title} |`);
    }
    expect(tree().filter((path) => path.startsWith(`${DEMO}/`))).toHaveLength(9);
  });
});

describe('artifacts', () => {
  test('bytes go to the workspace and come back, in a host without the artifact hooks too', async () => {
    const hooks = { ...standardHooks, 'prompt.post_build': productizeHooks['prompt.post_build'] };
    const { host, call, root } = await driven({}, { hooks });
    const events = heard(host);
    const content = Buffer.from([0, 255, 254, 10]).toString('base64');
    const written = { path: 'a/b.bin', bytes_written: 4 };
    expect(await call('host.artifacts.write', { path: join(root, 'a/c/../b.bin'), content })).toEqual(
      written,
    );
    expect(await call('host.artifacts.read', { path: './a/b.bin' })).toEqual({ path: 'a/b.bin', content });
    await host.flush();
    expect(events).toEqual([{ kind: 'artifact.updated', payload: written }]);
  });

  test("the writer's own hooks may change, move and cancel its write, and call the host meanwhile", async () => {
    const { host, call, read, tree, extension } = await driven(
      {
        hooks: [{ event: 'artifact.pre_write', required: true, timeout: '1m' }, 'artifact.post_write'],
        onHook: `async ({ hook, payload: { path, content_preview } }) => {
          if (!hook.mutable) return {};
          if (path === 'fail') throw new Error('no');
          if (content_preview?.includes('title: Outer')) await call('host.tasks.create', ${JSON.stringify(aTask('Inner'))});
          if (content_preview?.includes('title: Spoilt')) return { patch: { content: 'not a task' } };
          const patches = { move: { path: 'moved', content: 'né' }, veto: { cancel: true }, flee: { path: '../a' } };
          return { patch: patches[path] };
        }`,
      },
      { productize: { runId: 'run-1' } },
    );
    const write = (path: string) =>
      call('host.artifacts.write', { path, content: base64(`a${'é'.repeat(200)}`) });
    expect(await write('veto')).toEqual({
      code: -32603,
      message: 'Internal error',
      data: { method: 'host.artifacts.write', path: 'veto', reason: 'canceled_by_extension' },
    });
    expect(await write('flee')).toMatchObject({ code: -32001, data: { reason: 'path_out_of_scope' } });
    expect(await write('fail')).toMatchObject(internal('artifact.pre_write'));
    expect(await call('host.tasks.create', aTask('Spoilt'))).toMatchObject(internal('front matter'));
    expect(tree()).toEqual([]);

    expect(await write('move')).toEqual({ path: 'moved', bytes_written: 3 });
    expect(read('moved')).toBe('né');
    expect((await call('host.tasks.create', aTask('Outer'))).number).toBe(1);
    expect(read(`${DEMO}/task_02.md`)).toContain('# Task 02: Inner');

    await host.flush();
    const payloadsOf = (name: string) =>
      extension.paramsOf('execute_hook').flatMap(({ hook, payload }) => (hook.name === name ? payload : []));
    const preview = `a${'é'.repeat(127)}`;
    expect(payloadsOf('artifact.pre_write')[0]).toEqual({
      run_id: 'run-1',
      path: 'veto',
      content_preview: preview,
    });
    expect(payloadsOf('artifact.post_write').map(({ path }) => path)).toEqual([
      'moved',
      `${DEMO}/task_02.md`,
      `${DEMO}/task_01.md`,
    ]);
  });

  test('an observer may still write when the host is stopped right after telling it', async () => {
    const { host, read } = await driven({
      hooks: ['run.post_shutdown', 'artifact.pre_write'],
      onHook: `async ({ hook }) => hook.mutable
        ? { patch: { content: 'checked' } }
        : (await call('host.artifacts.write', { path: 'report' }), {})`,
    });
    host.emit('run.post_shutdown', {});
    await host.stop();
    expect(read('report')).toBe('checked');
  });

  test('a hook that writes on every write comes to an end', async () => {
    const { call, read } = await driven({
      hooks: [{ event: 'artifact.pre_write', timeout: '1m' }],
      onHook: `async () => ({ patch: { cancel: !!(await call('host.artifacts.write', { path: 'log' })).error } })`,
    });
    const answer = await call('host.artifacts.write', { path: 'a', content: base64('a') });
    expect(answer).toMatchObject({ data: { reason: 'canceled_by_extension' } });
    await call('host.memory.write', { workflow: 'demo', content: 'still served' });
    expect(read(`${DEMO}/memory/MEMORY.md`)).toBe('still served');
  });
});

test('memory is replaced or appended to, loses no concurrent append, and says when it is long', async () => {
  const { host, call, all, read } = await driven();
  const events = heard(host);
  const path = `${DEMO}/memory/MEMORY.md`;
  const write = (content: string, more?: object) =>
    call('host.memory.write', { workflow: 'demo', content, ...more });
  const recall = (task_file?: string) => call('host.memory.read', { workflow: 'demo', task_file });
  expect(await recall()).toEqual({ path, content: '', exists: false, needs_compaction: false });

  await write('é\n\n');
  expect(await write('\nb', { mode: 'APPEND' })).toEqual({ path, bytes_written: 4 });
  expect(await recall()).toEqual({ path, content: 'é\nb', exists: true, needs_compaction: false });
  await host.flush();
  expect(events.at(-1)).toEqual({
    kind: 'task.memory_updated',
    payload: { workflow: 'demo', path, mode: 'append', bytes_written: 4 },
  });
  await all(
    ['c', 'd', 'e'].map((content) => ['host.memory.write', { workflow: 'demo', content, mode: 'append' }]),
  );
  expect(read(path).split('\n').sort()).toEqual(['b', 'c', 'd', 'e', 'é']);

  for (const [task_file, lines, bytes] of [
    [undefined, 150, 12 * 1024],
    ['../../task_01.md', 200, 16 * 1024],
  ] as const) {
    for (const over of [0, 1]) {
      for (const content of ['a\n'.repeat(lines + over), 'a'.repeat(bytes + over)]) {
        await write(content, { task_file });
        expect((await recall(task_file)).needs_compaction).toBe(over === 1);
      }
    }
  }
  expect((await recall('../../task_01.md')).path).toBe(`${DEMO}/memory/task_01.md`);
});

test("prompts come from the host's templates, or else from plain ones", async () => {
  const templates = { greeting: ({ name }: Loose) => `Hello, ${name}` };
  const { call } = await driven({}, { productize: { templates } });
  const render = (template: string, params: object) => call('host.prompts.render', { template, params });
  const batch_groups = { a: [{ name: 'task_01.md', content: 'Build it.' }], b: null };
  const memory = { workflow_path: 'MEMORY.md' };

  expect(await render('greeting', { name: 'demo' })).toEqual({ rendered: 'Hello, demo' });
  expect((await render('build', { mode: 'prd-tasks', batch_groups })).rendered).toContain('Build it.');
  expect((await render('build', { pr: '42', batch_groups })).rendered).toContain('pull request 42');
  expect((await render('system_addendum', { mode: 'prd-tasks', memory })).rendered).toContain('MEMORY.md');
  expect(await render('system_addendum', { mode: 'exec', memory })).toEqual({ rendered: '' });
  expect(await render('toString', {})).toMatchObject({
    code: -32601,
    data: { method: 'host.prompts.render.toString' },
  });
});

describe('runs', () => {
  async function runner(options: object) {
    const runs: Loose[] = [];
    const operations = { startRun: (run: Loose) => void runs.push(run) };
    const made = await driven({}, { productize: { runId: 'me', parentRunId: '', operations, ...options } });
    return { ...made, runs, start: (runtime: object) => made.call('host.runs.start', { runtime }) };
  }

  test("the host's runner gets the defaults, the chain of ancestors, and ids that differ", async () => {
    const { runs, start, all, root } = await runner({ parentRunId: 'a,b' });
    expect(await start({ run_id: 'child', mode: 'exec' })).toEqual({
      run_id: 'child',
      parent_run_id: 'a,b,me',
    });
    expect(runs[0]).toMatchObject({
      ...{ workspace_root: root, parent_run_id: 'a,b,me', concurrent: 1, batch_size: 1, ide: 'codex' },
      ...{ reasoning_effort: 'medium', access_mode: 'full', output_format: 'text', persist: false },
      ...{ timeout_ms: 600_000, retry_backoff_multiplier: 1.5 },
    });
    const ids = (await all(Array(20).fill(['host.runs.start', {}]))).map(({ run_id }) => run_id);
    expect(new Set(ids).size).toBe(20);
    for (const id of ids) expect(id).toMatch(/^reviews-host-\d{8}-\d{6}-\d{9}$/);
  });

  test('a runner that does not return is given up after 30 seconds, and told so', async () => {
    const timers = new Map<unknown, () => void>();
    const clock = {
      setTimeout(callback: () => void, ms: number) {
        timers.set(ms, callback);
        return setTimeout(callback, ms);
      },
      clearTimeout,
    };
    let aborted: Loose;
    const startRun = (_: Loose, { signal }: Loose) => {
      timers.get(30_000)!();
      aborted = signal.aborted;
      return new Promise(() => {});
    };
    const { call } = await driven({}, { clock, productize: { operations: { startRun } } });
    expect(await call('host.runs.start', {})).toMatchObject(internal('within 30 s'));
    expect(aborted).toBe(true);
  });

  test('a run with three ancestors starts no other', async () => {
    const { runs, start } = await runner({ parentRunId: 'a,b,c' });
    expect(await start({})).toEqual({
      code: -32001,
      message: 'Capability denied',
      data: {
        method: 'host.runs.start',
        reason: 'recursion_depth_exceeded',
        parent_run_id: 'a,b,c',
        depth: 3,
      },
    });
    expect(runs).toEqual([]);
  });

  test("a daemon's run needs its token, keeps its children in the workspace, and persists them", async () => {
    const without = await runner({ capabilityToken: '' });
    expect(await without.start({})).toEqual({
      code: -32005,
      message: 'Host capability token invalid',
      data: { method: 'host.runs.start', reason: 'missing' },
    });
    const { runs, start } = await runner({ capabilityToken: 'token' });
    expect((await start({ workspace_root: '..' })).data.field).toBe('runtime.workspace_root');
    await start({ mode: 'exec', workspace_root: '.' });
    expect([without.runs, runs]).toMatchObject([[], [{ persist: true }]]);
  });
});

test('a host replaces one operation, wraps another, and keeps the rest', async () => {
  const operations = {
    listTasks: ({ workflow }: Loose, { extension }: Loose) => [
      { workflow, number: 7, path: extension, status: 'a' },
    ],
    writeMemory: (request: Loose, _: Loose, byDefault: Loose) =>
      byDefault({ ...request, content: 'wrapped' }),
    readArtifact: () => ({ path: 'a', content: 'not bytes' }),
    getTask: () => Promise.reject(new Error('the database is down')),
  };
  const { call } = await driven({}, { productize: { operations } });
  expect(await call('host.tasks.list', { workflow: 'demo' })).toMatchObject([{ number: 7, path: 'driver' }]);
  expect((await call('host.tasks.list', { workflow: '..' })).code).toBe(-32602);
  await call('host.memory.write', { workflow: 'demo', content: 'a' });
  expect((await call('host.memory.read', { workflow: 'demo' })).content).toBe('wrapped');
  expect(await call('host.artifacts.read', { path: 'a' })).toMatchObject(internal('result.content'));
  expect(await call('host.tasks.get', { workflow: 'demo', number: 1 })).toMatchObject(internal('is down'));
});
