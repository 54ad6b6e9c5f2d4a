import { join, posix } from 'node:path';
import { PillionError } from '../../../base/errors.js';
import { bytesOf } from '../../../contract/file-content.js';
import { MiB } from '../../../base/limits.js';
import type { WorkspaceFiles } from '../../../contract/workspace.js';
import { announce } from './announce.js';
import { afterWrite, beforeWrite, PRIVATE, type Draft } from './artifacts.js';
import { inAnyCase, onlyOne, unlessMissing, workflowFolder } from './files.js';
import type { NewTask, OperationContext, Requests, Task } from './operations.js';
import { listTooLarge } from './refusals.js';
import type { Deps } from './deps.js';
import { formatTask, parseTask, taskFileName, taskNumberOf } from './task-file.js';
import { addToIndex, INDEX_FILE } from './task-index.js';

/** How often a number may turn out to be taken by a writer that ignores the lease. */
const ATTEMPTS = 5;
/** A list has to fit in one frame. */
const LIST_LENGTH = 8 * MiB;

/** The task files of one workspace. */
export class Tasks {
  /** Numbers that are given out, and whose files are not written yet. */
  readonly #reserved = new Set<{ readonly folder: string; readonly number: number }>();

  constructor(private readonly deps: Deps) {}

  async list({ workflow }: Requests['listTasks'], context: OperationContext): Promise<Task[]> {
    const tasks: Task[] = [];
    let length = 0;
    for (const { path, number } of await taskFiles(workflowFolder(workflow, context), context.workspace)) {
      const text = await context.workspace.readText(path);
      if ((length += text.length) > LIST_LENGTH) throw listTooLarge(workflow, LIST_LENGTH);
      tasks.push(parseTask({ workflow, number, path }, text));
    }
    return tasks;
  }

  async get({ workflow, number }: Requests['getTask'], context: OperationContext): Promise<Task> {
    const folder = workflowFolder(workflow, context);
    const files = await taskFiles(folder, context.workspace);
    const paths = files.filter((file) => file.number === number).map((file) => file.path);
    const path = onlyOne(paths, `Task ${number}`) ?? `${folder}/${taskFileName(number)}`;
    return parseTask({ workflow, number, path }, await context.workspace.readText(path));
  }

  async create(task: NewTask, context: OperationContext): Promise<Task> {
    const { path: folder } = await context.workspace.resolve(workflowFolder(task.workflow, context));
    // It keeps the lease from the choice of a number to the write, so that no other host chooses the same.
    const run = this.deps.workspace.beginRun({ scope: context.scope });
    try {
      for (let attempt = 1; ; attempt++) {
        try {
          return await this.#createIn(folder, task, context);
        } catch (thrown) {
          const isTaken = thrown instanceof PillionError && thrown.code === 'FILE_EXISTS';
          if (!isTaken || attempt === ATTEMPTS) throw thrown;
        }
      }
    } finally {
      run.end();
    }
  }

  /** The hook sees the file's name, and may itself create a task. So the number is reserved, and no lock is held. */
  async #createIn(folder: string, task: NewTask, context: OperationContext): Promise<Task> {
    const { workspace } = context;
    const reservation = { folder, number: 0 };
    this.#reserved.add(reservation);
    try {
      await workspace.exclusive(async (files) => {
        const number = await this.#nextNumber(folder, files);
        // An index with no place for the task fails the call before any hook hears of it.
        await indexWith(number, task, folder, files);
        reservation.number = number;
      });
      const path = `${folder}/${taskFileName(reservation.number)}`;
      const content = bytesOf(path, formatTask(reservation.number, task));
      const draft = await beforeWrite({ path, content }, context, this.deps);
      const number = taskNumberOf(posix.basename(draft.path)) || reservation.number;
      const place = { workflow: task.workflow, number, path: draft.path };
      const created = parseTask(place, Buffer.from(draft.content).toString());

      await workspace.exclusive((files) => store(draft, number, task, folder, files));
      afterWrite(draft, context, this.deps);
      await this.#announce(created, folder, context);
      return created;
    } finally {
      this.#reserved.delete(reservation);
    }
  }

  async #nextNumber(folder: string, files: WorkspaceFiles): Promise<number> {
    const entries = (await files.list(folder).catch(unlessMissing)) ?? [];
    const taken = [
      ...entries.map(({ name }) => taskNumberOf(name)),
      ...[...this.#reserved].filter((each) => each.folder === folder).map(({ number }) => number),
    ];
    return taken.reduce((highest, number) => Math.max(highest, number), 0) + 1;
  }

  async #announce({ workflow, path, status }: Task, folder: string, context: OperationContext) {
    const { deps } = this;
    const { root } = deps.workspace;
    const where = { tasks_dir: join(root, folder) };
    announce(context, 'task.file_updated', {
      ...where,
      task_name: posix.basename(path),
      file_path: join(root, path),
      new_status: status,
    });
    // The task is written. That another one is unreadable costs only the counts.
    const tasks = await this.list({ workflow }, context).catch(() => undefined);
    const completed = tasks?.filter((each) => each.status === 'completed').length ?? 0;
    announce(context, 'task.metadata_refreshed', {
      ...where,
      updated_at: new Date().toISOString(),
      ...(tasks && { total: tasks.length, completed, pending: tasks.length - completed }),
    });
  }
}

async function taskFiles(folder: string, files: WorkspaceFiles) {
  const entries = (await files.list(folder).catch(unlessMissing)) ?? [];
  return entries
    .filter(({ kind }) => kind === 'file')
    .map(({ name }) => ({ path: `${folder}/${name}`, number: taskNumberOf(name) }))
    .filter(({ number }) => number > 0)
    .sort((a, b) => a.number - b.number);
}

async function indexWith(number: number, task: NewTask, folder: string, files: WorkspaceFiles) {
  if (!task.update_index) return undefined;
  const path = await inAnyCase(`${folder}/${INDEX_FILE}`, files);
  return { path, text: addToIndex(await files.readText(path).catch(unlessMissing), number, task) };
}

/** Both files, or neither. */
async function store(draft: Draft, number: number, task: NewTask, folder: string, files: WorkspaceFiles) {
  const index = await indexWith(number, task, folder, files);
  await files.create(draft.path, draft.content, PRIVATE);
  if (index === undefined) return;
  await files.write(index.path, index.text, PRIVATE).catch(async (thrown: unknown) => {
    await files.remove(draft.path).catch(() => {});
    throw thrown;
  });
}
