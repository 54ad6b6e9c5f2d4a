import { expect, test } from 'vitest';
import { isProgram, manifestErrors, runErrors, typeErrors, uncheckedBlocks } from './examples.js';
import { blocksIn, pages, read } from './pages.js';

const blocks = pages.flatMap((page) => blocksIn(page));

// Each check also gets this page, and must find its mistakes and no others.
const faulty = blocksIn(
  'faulty.md',
  [
    "```ts\nimport { createHost } from 'pillion';\n```",
    '',
    '- In a list:\n\n  ```js\n  await host.restart();\n  ```',
    '```typescript\nanything\n```',
    '```json\n{ "runtime": { "comand": "node" } }\n```',
    "```js main.mjs\nconsole.log('no'); // Prints: yes\n```",
    '```ts\ncreateHost({ extensions: 1 });\n```',
  ].join('\n'),
);
const at = (line: number, text: string) => expect.stringMatching(new RegExp(`^faulty.md:${line}: .*${text}`));

test('every block is in a language that is checked, or is not code', () => {
  const fences = pages.flatMap((page) => read(page).match(/^[ >]*(?:```|~~~)/gm) ?? []);
  expect(blocks.length * 2, 'A fence is not closed as it was opened.').toBe(fences.length);
  expect(uncheckedBlocks([...blocks, ...faulty])).toEqual([at(10, 'nothing checks')]);
});

test('every script compiles against the built package', async () => {
  expect(await typeErrors([...blocks, ...faulty])).toEqual([at(20, 'not assignable'), at(8, 'restart')]);
});

test('every manifest can be read', async () => {
  expect(await manifestErrors([...blocks, ...faulty])).toEqual([at(13, 'comand')]);
});

test.for(blocks.filter(isProgram))('$label of $page runs as it stands', async (program) => {
  expect(await runErrors(program, blocks)).toEqual([]);
});

test('a program that prints something else than it says is found out', async () => {
  expect(await runErrors(faulty.find(isProgram), faulty)).toEqual([at(16, 'printed')]);
});
