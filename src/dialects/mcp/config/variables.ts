// Every host's variables are rewritten as one kind of template: `${NAME}`, `${NAME:-default}`, `${input:id}` and
// `${file:path}`, with `$$` for a dollar sign. What a file's place decides, such as `${workspaceFolder}`, is filled in.
import { basename, resolve, sep } from 'node:path';
import { quote } from '../../../manifest/manifest-error.js';
import { FieldError } from './entry-error.js';
import { expandTilde } from '../../../base/home.js';

/** `braces` covers Claude Code, Cursor and VS Code at once, since people paste entries from one into another. */
export type Syntax = 'none' | 'braces' | 'gemini' | 'opencode';

export interface TemplateContext {
  readonly syntax: Syntax;
  readonly project: string;
  readonly userHome: string;
  /** That of the config file. */
  readonly folder: string;
  /** The defaults of VS Code's inputs, by id. */
  readonly inputs?: ReadonlyMap<string, string>;
}

const BRACES = /\$\{((?:[^{}]|\{[^{}]*\})*)\}/;
const patterns: Record<Exclude<Syntax, 'none'>, RegExp> = {
  braces: new RegExp(`${BRACES.source}|\\$`, 'g'),
  gemini: new RegExp(`${BRACES.source}|\\$([A-Za-z_]\\w*)?`, 'g'),
  opencode: /\{((?:env|file):[^{}]+)\}|\$/g,
};
const REFERENCE = new RegExp(`\\$\\$|${BRACES.source}`, 'g');
const VARIABLE = /^(?:env[:.]\s*)?([A-Za-z_]\w*(?:\(x86\))?)(?::-([^]*))?$/i;

export const literal = (text: string) => text.split('$').join('$$');

export function toTemplate(text: string, context: TemplateContext): string {
  if (context.syntax === 'none') return literal(text);
  return text.replace(patterns[context.syntax], (written, inner?: string, bare?: unknown) => {
    const name = inner ?? (typeof bare === 'string' ? bare : undefined);
    return (name === undefined ? undefined : rewrite(name.trim(), context)) ?? literal(written);
  });
}

/** Gives nothing for what is no variable of any host, such as a shell's `${1}`. */
function rewrite(inner: string, context: TemplateContext): string | undefined {
  const [, name = inner, fallback] = VARIABLE.exec(inner) ?? [];
  const constant = constantOf(name, context);
  if (constant !== undefined) return literal(constant);
  if (VARIABLE.test(inner))
    return `\${${name}${fallback === undefined ? '' : `:-${toTemplate(fallback, context)}`}}`;

  const [, kind, rest = ''] =
    /^(input|file|config|command|workspaceFolder|user_config)[:.](?!-)(.+)$/.exec(inner) ?? [];
  if (kind === undefined) return undefined;
  if (kind === 'file') return `\${file:${resolve(context.folder, expandTilde(rest, context.userHome))}}`;
  if (kind === 'workspaceFolder' && rest === basename(context.project)) return literal(context.project);
  if (kind === 'input') {
    const preset = context.inputs?.get(rest);
    return `\${${inner}${preset === undefined ? '' : `:-${toTemplate(preset, { ...context, inputs: undefined })}`}}`;
  }
  throw new FieldError(
    `Only the program that this file was written for knows ${quote(`\${${inner}}`)}.`,
    'Write the value itself, or ${env:NAME} for an environment variable.',
  );
}

function constantOf(name: string, { project, userHome }: TemplateContext): string | undefined {
  const known: Record<string, string> = {
    workspaceFolder: project,
    workspaceRoot: project,
    workspacePath: project,
    CLAUDE_PROJECT_DIR: project,
    workspaceFolderBasename: basename(project),
    userHome,
    pathSeparator: sep,
    '/': sep,
  };
  return Object.hasOwn(known, name) ? known[name] : undefined;
}

/** `valueOf` is asked for each `NAME`, `input:id` and `file:path`. A default also stands in for an empty value. */
export function expand(template: string, valueOf: (name: string) => string | undefined): string {
  return template.replace(REFERENCE, (_written, inner?: string) => {
    if (inner === undefined) return '$';
    const [name = '', fallback] = inner.split(/:-([^]*)/);
    const value = valueOf(name);
    if (fallback !== undefined) return value || expand(fallback, valueOf);
    if (value === undefined) throw missing(name);
    return value;
  });
}

/** The environment variable that answers for one of VS Code's inputs. */
export const inputVariable = (id: string) => `PILLION_INPUT_${id.replace(/\W/g, '_').toUpperCase()}`;

function missing(name: string): FieldError {
  if (!name.startsWith('input:'))
    return new FieldError(
      `The environment variable ${name} is not set.`,
      `Set ${name} where the host is started, or take it out of the entry.`,
    );
  const variable = inputVariable(name.slice('input:'.length));
  return new FieldError(
    `VS Code would ask you for ${quote(`\${${name}}`)}, and ${variable}, which stands in for it here, is not set.`,
    `Set the environment variable ${variable} where the host is started, or write \${env:NAME} in the entry.`,
  );
}
