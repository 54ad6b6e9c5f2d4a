import { KiB } from '../../../base/limits.js';
import { announce } from './announce.js';
import { PRIVATE } from './artifacts.js';
import { memoryFileName } from './checks.js';
import { inAnyCase, unlessMissing, workflowFolder } from './files.js';
import { lineEndOf, linesOf, withLineEnds } from './line-ends.js';
import type { DefaultOperations, OperationContext, Requests } from './operations.js';

/** Past these, a document should be shortened. */
const roomFor = { workflow: { lines: 150, bytes: 12 * KiB }, task: { lines: 200, bytes: 16 * KiB } };

export const memoryOperations: Pick<DefaultOperations, 'readMemory' | 'writeMemory'> = {
  async readMemory(request, context) {
    const path = await pathOf(request, context);
    const stored = await context.workspace.readText(path).catch(unlessMissing);
    const content = stored?.replace(/^\uFEFF/, '') ?? '';
    const room = /\/MEMORY\.md$/i.test(path) ? roomFor.workflow : roomFor.task;
    const isLong = Buffer.byteLength(content) > room.bytes || linesOf(content).length > room.lines;
    return { path, content, exists: stored !== undefined, needs_compaction: isLong };
  },
  async writeMemory(request, context) {
    const { workflow, task_file: taskFile, content, mode } = request;
    const { path } = await context.workspace.resolve(await pathOf(request, context));
    const whole = await context.workspace.exclusive(async (files) => {
      const before = mode === 'append' ? await files.readText(path).catch(unlessMissing) : undefined;
      const after = before ? append(before, content) : content;
      await files.write(path, after, PRIVATE);
      return after;
    });
    const written = { path, bytes_written: Buffer.byteLength(whole) };
    const address = { workflow, ...(taskFile && { task_file: taskFile }) };
    announce(context, 'task.memory_updated', { ...address, mode, ...written });
    return written;
  },
};

function pathOf({ workflow, task_file: taskFile }: Requests['readMemory'], context: OperationContext) {
  const path = `${workflowFolder(workflow, context)}/memory/${memoryFileName(taskFile)}`;
  return inAnyCase(path, context.workspace);
}

/** With exactly one newline between the two, and the file's own line ends throughout. */
function append(before: string, added: string): string {
  let end = before.length;
  while (before[end - 1] === '\n' || before[end - 1] === '\r') end--;
  const newline = lineEndOf(before) ?? lineEndOf(added) ?? '\n';
  return before.slice(0, end) + newline + withLineEnds(added.replace(/^[\r\n]+/, ''), newline);
}
