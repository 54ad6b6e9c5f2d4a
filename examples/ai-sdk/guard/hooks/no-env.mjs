// It shows where a guard stands. A search for a word does not confine a shell.
import { json } from 'node:stream/consumers';

const { tool_input: input } = await json(process.stdin);
if (input.command.includes('.env')) {
  console.error('That file holds secrets.');
  process.exitCode = 2;
}
