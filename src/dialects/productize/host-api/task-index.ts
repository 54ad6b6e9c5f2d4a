import { isSeq, Scalar, stringify, type Document } from 'yaml';
import { lineEndOf, linesOf, withLineEnds } from './line-ends.js';
import type { NewTask } from './operations.js';
import { splitFrontMatter, taskFileName, twoDigits } from './task-file.js';

export const INDEX_FILE = '_tasks.md';

const COLUMNS = ['#', 'Title', 'Status', 'Complexity', 'Dependencies'];
const GRAPH_VERSION = 'compozy.tasks/v2';

/** The index with this task in it. `index` is undefined when there is none yet. Throws if it has no place for one. */
export function addToIndex(index: string | undefined, number: number, task: NewTask): string {
  const text = index?.trim() ? index : emptyIndex(task.workflow);
  const parts = splitFrontMatter(text);
  const newline = lineEndOf(text) ?? '\n';
  if (parts?.front.get('schema_version') !== GRAPH_VERSION) return addRow(text, newline, number, task);
  const [error] = parts.front.errors;
  if (error) throw new Error(`${INDEX_FILE}: its front matter is not YAML: ${error.message.split(':\n')[0]}`);
  return parts.lead + withLineEnds(`---\n${addNode(parts.front, number, task)}---\n`, newline) + parts.rest;
}

function emptyIndex(workflow: string): string {
  const words = workflow.split(/[-_\s]+/).filter(Boolean);
  const title = words.map((word) => word.replace(/^./u, (first) => first.toUpperCase())).join(' ');
  return `# ${title} - Task List\n\n## Tasks\n\n${row(COLUMNS)}\n${row(COLUMNS.map(() => '---'))}\n`;
}

function addRow(text: string, newline: string, number: number, { title, frontmatter }: NewTask): string {
  const lines = linesOf(text);
  const header = lines.findIndex(isHeader);
  if (header < 0) throw new Error(`${INDEX_FILE} has no table with the columns ${COLUMNS.join(', ')}`);
  let end = header + 1;
  while (lines[end]?.trimStart().startsWith('|')) end++;

  const { status, complexity = '', dependencies } = frontmatter;
  const added = row([twoDigits(number), title, status, complexity, dependencies.join(', ')].map(cell));
  const before = lines.slice(0, end).join('');
  return before + (/[\r\n]$/.test(before) ? '' : newline) + added + newline + lines.slice(end).join('');
}

function isHeader(line: string): boolean {
  const cells = line.split('|').map((each) => each.trim().toLowerCase());
  return cells.join('|') === `|${COLUMNS.join('|').toLowerCase()}|`;
}

const row = (cells: readonly string[]) => `| ${cells.join(' | ')} |`;
const cell = (text: string) => text.trim().replaceAll(/\s+/g, ' ').replaceAll('|', '\\|') || '-';

function addNode(front: Document, number: number, { frontmatter }: NewTask): string {
  const add = (list: string, item: object) => {
    const path = ['graph', list];
    if ((front.getIn(path) ?? null) === null) front.setIn(path, front.createNode([]));
    const items = front.getIn(path);
    if (!isSeq(items)) throw new Error(`${INDEX_FILE}: graph.${list} is not a list`);
    if (items.items.length === 0) items.flow = false;
    items.add(front.createNode(item));
  };
  const file = taskFileName(number);
  const idOf = (name: string) => asString(name.replace(/\.md$/i, ''));
  add('nodes', { id: idOf(file), file });
  for (const dependency of frontmatter.dependencies) add('edges', { from: idOf(dependency), to: idOf(file) });
  return front.toString({ lineWidth: 0 });
}

/** Quoted where another reader would see a number or a "no". */
function asString(text: string): Scalar {
  const isPlain = stringify(text, { version: '1.1' }) === `${text}\n`;
  return Object.assign(new Scalar(text), { type: isPlain ? Scalar.PLAIN : Scalar.QUOTE_DOUBLE });
}
