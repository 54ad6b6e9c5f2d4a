import type { PromptBatch, PromptTemplates } from './operations.js';
import { unknownTemplate } from './refusals.js';

/** Enough to give an agent its work. A host with prompts of its own passes them as `templates`. */
const plainTemplates: PromptTemplates = {
  build: (batch) => paragraphs(batch.mode === 'prd-tasks' ? taskPrompt(batch) : reviewPrompt(batch)),
  system_addendum: (batch) => (batch.mode === 'prd-tasks' ? paragraphs(memoryNotes(batch)) : ''),
};

export async function renderPrompt(name: string, batch: PromptBatch, given: PromptTemplates = {}) {
  const template = [given, plainTemplates].find((set) => Object.hasOwn(set, name) && set[name])?.[name];
  if (!template) throw unknownTemplate(name, Object.keys({ ...plainTemplates, ...given }));
  return { rendered: await template(batch) };
}

function taskPrompt(batch: PromptBatch): string[] {
  return [
    `Carry out the following${batch.name && ` from the workflow "${batch.name}"`}. Check that it works before you mark it completed.`,
    ...entriesOf(batch),
    ...memoryNotes(batch),
    commitNote(batch),
  ];
}

function reviewPrompt(batch: PromptBatch): string[] {
  return [
    `Address these review comments${batch.pr && ` on pull request ${batch.pr}`}. Fix those that are right, and say why the others are not.`,
    ...entriesOf(batch),
    commitNote(batch),
  ];
}

function entriesOf({ batch_groups: groups }: PromptBatch): string[] {
  return Object.keys(groups)
    .sort()
    .flatMap((name) => groups[name] ?? [])
    .flatMap(({ name, abs_path: path, content }) => [`## ${name}${path && ` (${path})`}`, content.trim()]);
}

function memoryNotes({ memory }: PromptBatch): string[] {
  if (!memory) return [];
  const note = (whose: string, path: string, isLong: boolean) =>
    path &&
    `The ${whose}'s notes are in ${path}. Read them first, and add what you learn.${isLong ? ' They have grown long: shorten them.' : ''}`;
  return [
    note('workflow', memory.workflow_path, memory.workflow_needs_compaction),
    note('task', memory.task_path, memory.task_needs_compaction),
  ];
}

const commitNote = ({ auto_commit: commits }: PromptBatch) =>
  commits ? 'Commit your changes when you are done.' : 'Leave your changes uncommitted.';

const paragraphs = (texts: readonly string[]) => texts.filter(Boolean).join('\n\n');
