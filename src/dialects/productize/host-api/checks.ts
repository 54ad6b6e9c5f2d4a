// From a method's params to an operation's request. These hold for a host's own operations too.
import { posix } from 'node:path';
import type { NewTask, Requests } from './operations.js';
import { invalidField, unknownMemoryMode } from './refusals.js';
import type { Params } from './schemas.js';

export const STATUSES = ['pending', 'in_progress', 'completed', 'blocked'];
export const COMPLEXITIES = ['low', 'medium', 'high', 'critical'];
const TASK_TYPES = ['frontend', 'backend', 'docs', 'test', 'infra', 'refactor', 'chore', 'bugfix'];

export function required<Key extends string, Given extends Record<Key, string>>(given: Given, field: Key) {
  if (given[field] === '') throw invalidField(field, 'is required');
  return given;
}

export function oneOf(field: string, value: string, allowed: readonly string[], more?: object): string {
  if (allowed.includes(value)) return value;
  throw invalidField(field, `must be one of ${allowed.join(', ')}, not ${JSON.stringify(value)}`, more);
}

export function inWorkflow<Given extends { readonly workflow: string }>(given: Given): Given {
  const { workflow } = given;
  const fault = (problem: string) => invalidField('workflow', problem, { method: undefined });
  if (workflow === '') throw fault('is required');
  if (/^\.|[/\\\0]/.test(workflow) || workflow === '_archived')
    throw fault('must be the name of one folder, not begin with a dot, and not be _archived');
  return given;
}

export function taskAddress(given: Params['getTask']): Requests['getTask'] {
  inWorkflow(given);
  if (given.number <= 0) throw invalidField('number', 'must be above 0');
  return given;
}

export function newTask(given: Params['createTask'], types: readonly string[] = TASK_TYPES): NewTask {
  required(required(inWorkflow(given), 'title'), 'body');
  const { status, type, complexity, dependencies } = given.frontmatter;
  return {
    ...given,
    frontmatter: {
      status: oneOf('frontmatter.status', status || 'pending', STATUSES),
      type: oneOf('frontmatter.type', type, types, { allowed_types: types.toSorted() }),
      ...(complexity && { complexity: oneOf('frontmatter.complexity', complexity, COMPLEXITIES) }),
      dependencies: dependencies.map((name) => name.trim()).filter(Boolean),
    },
  };
}

/** Of `task_file`, only the last part counts. */
export function memoryFileName(taskFile: string): string {
  return taskFile === '' ? 'MEMORY.md' : posix.basename(taskFile.replaceAll('\\', '/'));
}

export function memoryAddress<Given extends Params['readMemory']>(given: Given): Given {
  inWorkflow(given);
  if (/^\.{0,2}$/.test(memoryFileName(given.task_file))) throw invalidField('task_file', 'must name a file');
  return given;
}

export function memoryChange(given: Params['writeMemory']): Requests['writeMemory'] {
  memoryAddress(given);
  const mode = given.mode.toLowerCase() || 'replace';
  if (mode !== 'replace' && mode !== 'append') throw unknownMemoryMode(given.mode);
  return { ...given, mode };
}
