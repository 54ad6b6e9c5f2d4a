const string = { type: 'string' };
const objectOf = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });

/** The host checks their arguments and asks its guards. `workspace` refuses a path that leads out of it. */
export const tools = {
  read_file: {
    description: 'Reads a file in the workspace.',
    input: objectOf({ path: string }),
    readOnly: true,
    run: ({ path }, { workspace }) => workspace.readText(path),
  },
  write_file: {
    description: 'Writes a file in the workspace.',
    input: objectOf({ path: string, text: string }),
    async run({ path, text }, { workspace }) {
      await workspace.write(path, text);
      return `Wrote ${text.length} characters to ${path}.`;
    },
  },
};

/** This host refuses every write, unless an extension allows it. */
export const permit = ({ tool }) => tool.readOnly === true;
