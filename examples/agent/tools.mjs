import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const string = { type: 'string' };
const objectOf = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });

export const tools = [
  {
    name: 'read_file',
    description: 'Reads a file in the workspace.',
    parameters: objectOf({ path: string }),
    readOnly: true,
    run: ({ path }, workspace) => readFile(fileIn(workspace, path), 'utf8'),
  },
  {
    name: 'write_file',
    description: 'Writes a file in the workspace.',
    parameters: objectOf({ path: string, text: string }),
    readOnly: false,
    async run({ path, text }, workspace) {
      await writeFile(fileIn(workspace, path), text);
      return `Wrote ${text.length} characters to ${path}.`;
    },
  },
];

/** The tools as a model is told of them. */
export const toolSchemas = tools.map(({ name, description, parameters }) => ({
  name,
  description,
  parameters,
}));

function fileIn(workspace, name) {
  if (typeof name !== 'string' || !/^(?!\.+$)[^/\\:]+$/.test(name)) {
    throw new Error('The path must be a file name, with no folder.');
  }
  return join(workspace, name);
}
