import { comment, expectOf, indent } from './source.js';
import type { Step } from './step.js';

/** The statements of a test. A step is awaited where it ended in the trace, so what overlapped there overlaps here. */
export function bodyOf(steps: readonly Step[]): string {
  const ordered = steps.toSorted((a, b) => a.began - b.began);
  const statements: { readonly place: number; readonly text: string }[] = [];
  let names = 0;
  for (const [index, { began, ended, code, check, note, bug }] of ordered.entries()) {
    const said = [note, bug && `The bug: ${bug}`].flatMap((text) => (text ? comment(text) : []));
    const add = (statement?: string) =>
      statements.push({ place: began, text: [...said, statement ?? []].flat().join('\n') });
    const isOverlapped =
      ended !== undefined && ordered.slice(index + 1).some((next) => next.code && next.began < ended);
    const checked = (actual: string) => `${check ? expectOf(actual, check) : actual};`;
    if (code === undefined) add();
    else if (!isOverlapped) add(checked(ended === undefined ? code : `await ${code}`));
    else {
      const name = `pending${++names}`;
      add(`const ${name} = ${code};`);
      statements.push({ place: ended, text: checked(`await ${name}`) });
    }
  }
  const texts = statements.sort((a, b) => a.place - b.place).map(({ text }) => text);
  return paragraphs(withLoops(texts));
}

function withLoops(statements: readonly string[]): string[] {
  const runs: { readonly text: string; count: number }[] = [];
  for (const text of statements) {
    const last = runs.at(-1);
    if (last?.text === text) last.count++;
    else runs.push({ text, count: 1 });
  }
  return runs.map(({ text, count }) => {
    if (count === 1) return text;
    const isComment = text.split('\n').every((line) => line.startsWith('//'));
    return isComment
      ? `${text} (${count} times)`
      : `for (let time = 0; time < ${count}; time++) {\n${indent(text)}\n}`;
  });
}

/** What takes several lines stands apart. */
function paragraphs(statements: readonly string[]): string {
  const isLong = (text = '') => text.includes('\n');
  return statements
    .map((text, index) => (index > 0 && (isLong(text) || isLong(statements[index - 1])) ? `\n${text}` : text))
    .join('\n');
}
