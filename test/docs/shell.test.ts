import { expect, test } from 'vitest';
import { needs } from '../support/programs.js';
import { elsewhere } from './elsewhere.js';
import { blocksIn, pages, read } from './pages.js';
import { commandsIn, isShell, shellErrors } from './shell.js';

const commandsOf = (page: string) =>
  blocksIn(page)
    .filter(isShell)
    .flatMap(commandsIn)
    .map(({ command }) => command);

const withCommands = pages.filter((page) => commandsOf(page).some((it) => !Object.hasOwn(elsewhere, it)));

test.for(withCommands)('the commands of %s do what the page says', async (page) => {
  if (commandsOf(page).some((it) => it.includes('--sandbox'))) needs('bubblewrap');
  expect(await shellErrors(blocksIn(page))).toEqual([]);
});

test.for(Object.entries(elsewhere))(
  '%s is in the manual, and is run elsewhere',
  ([command, [file, words]]) => {
    expect(pages.flatMap(commandsOf)).toContain(command);
    expect(read(file)).toContain(words);
  },
);

test.for([
  ['```sh\ntrue\nfalse\n```', '"false" ended with 1'],
  ['```sh\ntrue # Exits with 3\n```', '"true" ended with 0'],
  ['```sh\nnpx not-installed\n```', 'ended with 127'],
  ['```sh\necho a b; echo c\n```\n\n```text output\nc\na …\n```', 'did not print "a …"'],
])('a mistake is found out in %j', async ([text, problem]) => {
  expect(await shellErrors(blocksIn('faulty.md', text))).toEqual([expect.stringContaining(problem)]);
});
