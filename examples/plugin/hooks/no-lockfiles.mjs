import { json } from 'node:stream/consumers';

const { tool_input: input } = await json(process.stdin);
if (input.file_path.endsWith('.lock')) {
  console.error('Lockfiles are generated.');
  process.exitCode = 2;
}
