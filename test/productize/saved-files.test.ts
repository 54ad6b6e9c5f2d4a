import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { aTask, driven } from './driver.js';

const DEMO = '.productize/tasks/demo';
const clean = '---\nstatus: in_progress\ntitle: Café\ndependencies:\n  - task_01\n---\n\nDo it.';
const refusal = (error: string) => ({ data: { error: expect.stringContaining(error) } });

test('a task file as people save it is listed and found like a clean one', async () => {
  const { call, write } = await driven();
  const files = {
    'task_1.md': clean,
    'Task_02.md': clean.replace('dependencies', 'Dependencies').replace('status', 'STATUS'),
    'task_003.MD': `\n \n${clean}`,
    'task-04.md': `\uFEFF\r\n${clean.replaceAll('\n', '\r\n')}`,
    'task_05.md': clean.replaceAll('\n', '\r'),
    'task_06.md': clean.replace('in_progress', 'In Progress'),
  };
  for (const [name, text] of Object.entries(files)) write(`${DEMO}/${name}`, text);
  const same = {
    workflow: 'demo',
    status: 'in_progress',
    title: 'Café',
    dependencies: ['task_01'],
    body: 'Do it.',
  };
  const tasks = Object.keys(files).map((name, index) => ({
    ...same,
    number: index + 1,
    path: `${DEMO}/${name}`,
  }));
  expect(await call('host.tasks.list', { workflow: 'demo' })).toEqual(tasks);
  for (const task of tasks)
    expect(await call('host.tasks.get', { workflow: 'demo', number: task.number })).toEqual(task);
  expect(await call('host.tasks.create', aTask('Next'))).toMatchObject({ number: 7 });
});

test('a task file that is ambiguous gets a message that names the cause', async () => {
  const { call, write, root } = await driven();
  const get = () => call('host.tasks.get', { workflow: 'demo', number: 1 });
  for (const [text, cause] of [
    [clean.replace('title', 'Status'), '"status" twice'],
    [clean.replace('dependencies', 'dependancies'), 'Did you mean "dependencies"?'],
  ] as const) {
    write(`${DEMO}/task_01.md`, text);
    expect(await get()).toMatchObject(refusal(cause));
  }
  writeFileSync(join(root, DEMO, 'task_01.md'), clean, 'latin1');
  expect(await get()).toMatchObject(refusal('not UTF-8'));
  write(`${DEMO}/task_1.md`, clean);
  expect(await get()).toMatchObject(refusal(`task_01.md or ${DEMO}/task_1.md`));
});

test('an empty index is begun like a missing one', async () => {
  const { call, write, read } = await driven();
  write(`${DEMO}/_tasks.md`, '');
  await call('host.tasks.create', aTask('One', { update_index: true }));
  expect(read(`${DEMO}/_tasks.md`)).toContain('| 01 | One |');
});

test('what is added to a file keeps its name, its mark and its line ends', async () => {
  const { call, write, read } = await driven();
  write(`${DEMO}/memory/memory.md`, '\uFEFFone\r\ntwo\r\n\r\n');
  await call('host.memory.write', { workflow: 'demo', content: '\nthree\nfour\n', mode: 'append' });
  const notes = 'one\r\ntwo\r\nthree\r\nfour\r\n';
  expect(read(`${DEMO}/memory/memory.md`)).toBe(`\uFEFF${notes}`);
  expect(await call('host.memory.read', { workflow: 'demo' })).toMatchObject({ content: notes });

  write(
    `${DEMO}/_Tasks.md`,
    '\uFEFF\r\n---\r\nschema_version: compozy.tasks/v2\r\nticket: 01234567890123456789\r\n---\r\nNotes\r\n',
  );
  await call('host.tasks.create', aTask('One', { update_index: true }));
  expect(read(`${DEMO}/_Tasks.md`)).toBe(
    '\uFEFF\n---\nschema_version: compozy.tasks/v2\nticket: 01234567890123456789\ngraph:\n  nodes:\n    - id: task_01\n      file: task_01.md\n---\nNotes\n'.replaceAll(
      '\n',
      '\r\n',
    ),
  );
});
