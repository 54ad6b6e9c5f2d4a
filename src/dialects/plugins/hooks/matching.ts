import { homedir } from 'node:os';
import { basename, relative } from 'node:path';
import picomatch from 'picomatch';
import { pluginLimits } from '../parts.js';
import type { ToolView } from './tool-names.js';
import { shellWords } from '../../../base/shell-word.js';

const COMMAND = /(?:\\[^]|"(?:\\[^]|[^"\\])*"|'[^']*'|[^\n;&|(){}`])+/g;
/** What may stand before a command's own name. */
const LEAD =
  /^(?:\w+=|(?:!|if|then|else|elif|do|while|until|time|exec|command|env|sudo|nohup|nice|xargs|timeout)$|-|\d+[smh]?$)/;
const EDITORS = ['Edit', 'MultiEdit', 'Write', 'NotebookEdit'];

export const matchesAll = (matcher = '') => ['', '*'].includes(matcher.trim());

/** Throws for a regular expression that is not valid. */
export function compileMatcher(matcher = ''): (name: string) => boolean {
  if (matchesAll(matcher)) return () => true;
  if (/^[\w\s,|-]+$/.test(matcher)) {
    const names = new Set(matcher.split(/[,|]/).map((name) => name.trim()));
    return (name) => names.has(name);
  }
  const pattern = new RegExp(matcher);
  return (name) => pattern.test(name);
}

export function parseRule(rule: string): { tool: string; pattern?: string } | undefined {
  const [, tool, pattern] = /^([\w*.-]+)(?:\(([^]*)\))?$/.exec(rule.trim()) ?? [];
  return tool === undefined ? undefined : { tool, pattern };
}

/** Whether a call fits a hook's `if`. In doubt it does, since the hook may be a guard. */
export function fitsRule(rule: string, { name, input }: ToolView, project: string): boolean {
  const { tool, pattern } = parseRule(rule)!;
  const isTool =
    fitsStars(tool, name) ||
    (tool === 'Edit' && EDITORS.includes(name)) ||
    (tool.startsWith('mcp__') && name.startsWith(`${tool}__`));
  if (!isTool || !pattern || pattern === '*') return isTool;
  const { command, url } = input;
  const file = name === 'NotebookEdit' ? input.notebook_path : input.file_path;
  // The tool says which key counts. Any other could be a decoy, which the tool ignores.
  if (name === 'Bash') return typeof command !== 'string' || fitsCommand(pattern, command);
  if (name === 'Read' || EDITORS.includes(name))
    return typeof file !== 'string' || fitsPath(pattern, file, project);
  if (pattern.startsWith('domain:')) {
    const host = typeof url === 'string' ? URL.parse(url)?.hostname : undefined;
    return host === undefined || fitsStars(pattern.slice('domain:'.length), host);
  }
  const fits = [
    ...(typeof command === 'string' ? [fitsCommand(pattern, command)] : []),
    ...(typeof file === 'string' ? [fitsPath(pattern, file, project)] : []),
  ];
  return fits.length === 0 || fits.includes(true);
}

function fitsCommand(pattern: string, line: string): boolean {
  if (line.length > pluginLimits.parsedCommandLength) return true;
  const stars = pattern.replace(/:\*$/, ' *');
  const fits = (text: string) => fitsStars(stars, text) || fitsStars(stars, `${text} `);
  // Quotes do not keep a substitution, or another shell, from running what they hold.
  const isNested = /\$\(|`|\beval\b|sh\s+-\w*c\b/.test(line);
  const text = line.replaceAll('\\\n', '');
  const commands = [...(text.match(COMMAND) ?? []), ...(isNested ? text.split(/[\n;&|(){}`"']/) : [])];
  return [line, ...commands].some((command) => {
    const words = shellWords(command);
    const [program = '', ...args] = words.slice(
      Math.max(
        0,
        words.findIndex((word) => !LEAD.test(word)),
      ),
    );
    const forms = [words, [program, ...args], [basename(program), ...args]].map((it) => it.join(' '));
    return program.startsWith('$') || [command.trim(), ...forms].some(fits);
  });
}

/** As in a .gitignore, but `//` starts at the root of the disk and `~/` at home. */
function fitsPath(pattern: string, file: string, project: string): boolean {
  const [, start = '', glob = ''] = /^(\/\/|~\/|\.?\/)?([^]*)$/.exec(pattern)!;
  const base = start === '//' ? '/' : start === '~/' ? homedir() : project;
  const anchored = start || glob.includes('/') ? glob.replace(/\/$/, '') : `**/${glob}`;
  const path = relative(base, file).replaceAll('\\', '/');
  const globs = [anchored, `${anchored}/**`];
  return picomatch(globs, { dot: true })(anchored.startsWith('**') ? path.replace(/^(?:\.\.\/)+/, '') : path);
}

/** `*` stands for any text. It takes linear time, which a regular expression would not. */
function fitsStars(pattern: string, text: string): boolean {
  const [first = '', ...parts] = pattern.split('*');
  const last = parts.pop();
  if (last === undefined || !text.startsWith(first)) return text === pattern;
  let at = first.length;
  for (const part of parts) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return text.slice(at).endsWith(last);
}
