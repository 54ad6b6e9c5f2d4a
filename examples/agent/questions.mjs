const YES_OR_NO = new Map(Object.entries({ y: true, yes: true, n: false, no: false }));

/** For each kind of field: how to answer it, and its value for a line, or `undefined` if the line is none. */
const kinds = {
  confirm: { how: 'y or n', parse: (line) => YES_OR_NO.get(line.toLowerCase()) },
  input: { how: 'text', parse: (line) => line },
  select: { how: 'a number', parse: choose },
  multiselect: {
    how: 'numbers, as 1,3',
    parse(line, options) {
      const chosen = line.split(',').map((part) => choose(part.trim(), options));
      return chosen.includes(undefined) ? undefined : [...new Set(chosen)];
    },
  },
};

function choose(line, options) {
  return options[Number(line) - 1] ?? options.find((option) => option === line);
}

/** Asks the fields of a question or a form. Gives the values by key, or `undefined` if it is dismissed. */
export async function fillIn({ title, message, fields }, { asker, terminal, keyboard, signal }) {
  for (const text of [title, message]) if (text) terminal.row(asker, text, 'warn');
  const values = [];
  for (const field of fields) {
    const { key, kind, label = key, options = [], default: fallback, required } = field;
    if (label !== message) terminal.row(asker, label, 'warn');
    for (const [index, option] of options.entries()) terminal.row('', `${index + 1}. ${option}`);
    if (fallback !== undefined) terminal.row('', `Enter alone gives ${JSON.stringify(fallback)}`, 'dim');

    for (;;) {
      const line = await keyboard.read(kinds[kind].how, signal);
      if (line === undefined) return undefined;
      const value = line === '' ? fallback : kinds[kind].parse(line, options);
      if (value !== undefined) values.push([key, value]);
      if (value !== undefined || (line === '' && !required)) break;
      terminal.row('', `Please answer with ${kinds[kind].how}.`, 'bad');
    }
  }
  return values.length > 0 || fields.length === 0 ? Object.fromEntries(values) : undefined;
}
