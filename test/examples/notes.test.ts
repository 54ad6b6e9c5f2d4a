import { expect, test } from 'vitest';
import { runExample } from './run.js';

test("the notes application's extension uses its hook point and its service", async () => {
  const run = runExample('notes/main.mjs');
  expect(await run.closed).toBe(0);
  expect(run.output).toEqual({
    stdout:
      'Saturday: saved, with the tags bike, errands\nSaturday: refused by librarian. That title is taken.\n',
    stderr: '',
  });
});
