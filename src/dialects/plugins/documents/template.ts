import { shellWords, shellQuote } from '../../../base/shell-word.js';
import { substitute } from '../shell-text.js';

const INSERT = /^```![ \t]*\n([^]*?)\n```|(?<=^|\s)!`([^`\n]+)`/gm;
/** In these, quotes do not keep a word from being run. */
const UNQUOTABLE = /<<|`|(?:^|\s)#|\$\(\(|\$'|\$\[|\$\{\w+[^\w}]|\beval\b|sh\s+-\w*c\b/;

export const insertsOf = (body: string) =>
  [...body.matchAll(INSERT)].map(([, block, line]) => (block ?? line)!);

export interface Filling {
  /** As they were typed. */
  readonly args: string;
  readonly argumentNames: readonly string[];
  readonly variables: Readonly<Record<string, string>>;
  /** Gives the text that stands in a command's place. */
  run(command: string): Promise<string>;
}

/** Each part is filled in once, so nothing that an argument or a command brings is taken for a placeholder. */
export async function render(body: string, filling: Filling): Promise<string> {
  const { args, argumentNames, variables } = filling;
  const words = shellWords(args);
  const names = argumentNames.filter((name) => /^[a-z_]\w*$/i.test(name)).map((name) => `|${name}\\b`);
  const placeholder = new RegExp(
    `\\$(?:\\{\\w+\\}|ARGUMENTS(?:\\[\\d+\\]|\\b)|\\d+\\b${names.join('')})`,
    'g',
  );
  let takesArguments = false;
  const valueOf = (written: string): string | undefined => {
    const name = written.replace(/[${}]/g, '');
    if (Object.hasOwn(variables, name)) return variables[name];
    const index = /^(?:ARGUMENTS\[)?(\d+)\]?$/.exec(name)?.[1];
    const named = argumentNames.includes(name) ? (words[argumentNames.indexOf(name)] ?? '') : undefined;
    const value = name === 'ARGUMENTS' ? args : index === undefined ? named : words[Number(index)];
    takesArguments ||= value !== undefined;
    return value;
  };
  const fill = (text: string) => text.replace(placeholder, (written) => valueOf(written) ?? written);

  const insert = async (written: string) => {
    let isPlain = true;
    const command = substitute(written, placeholder, (match, quote) => {
      const value = valueOf(match);
      if (value === undefined) return undefined;
      const parts = match === '$ARGUMENTS' && !quote ? words : [value];
      isPlain &&= parts.every((it) => it === '' || shellQuote(it) === it);
      return parts.map(shellQuote).join(' ');
    });
    if (isPlain || !UNQUOTABLE.test(written)) return filling.run(command);
    return notRun(written, 'what it would be given cannot be quoted there');
  };

  let [text, at] = ['', 0];
  for (const { 0: whole, 1: block, 2: line, index } of body.matchAll(INSERT)) {
    text += fill(body.slice(at, index)) + (await insert((block ?? line)!));
    at = index + whole.length;
  }
  text += fill(body.slice(at));
  return args && !takesArguments ? `${text}\n\nARGUMENTS: ${args}` : text;
}

export const notRun = (command: string, why: string) => `[\`${command}\` was not run: ${why}]`;
