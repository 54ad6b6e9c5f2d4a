// Which program a command line runs. It reads no file: what needs one is left to the caller, as a `Program`.
import { basename, resolve } from 'node:path';

export type Program = { readonly cwd: string } & (
  | { readonly kind: 'file'; readonly path: string; readonly language?: 'javascript' | 'python' | 'shell' }
  | { readonly kind: 'shell-text'; readonly text: string }
  | {
      readonly kind: 'python-module' | 'python-command' | 'package-script' | 'deno-task';
      readonly name: string;
    }
);

const ASSIGNMENT = /^\w+=/;
const FOLDER_OPTION = /^(?:--directory|--prefix|--cwd|--dir|--chdir|-C)$/;
const PRELOAD_OPTION = /^(?:-r|--require|--import|--loader|--experimental-loader|--preload)$/;

/** By program, the options whose value is a word of its own. */
const takesValue = {
  javascript:
    /^(?:-[rcC]|--(?:require|import|loader|experimental-loader|preload|conditions|env-file|tsconfig|project|config|import-map|cwd|lock|cert|title|watch-path|disable-warning))$/,
  python: /^-[WX]$/,
  shell: /^[-+][a-z]*o$/,
  node_packages: /^(?:-[pwCF]|--(?:package|prefix|dir|cwd|workspace|filter|loglevel|registry))$/,
  python_packages:
    /^(?:-[pwCPnf]|--(?:directory|project|python|with|with-editable|with-requirements|extra|group|package|env-file|index|index-url|extra-index-url|default-index|cache-dir|config-file|name|prefix|transport))$/,
  wrapper: /^(?:-[uCefn]|--chdir|--unset|--env-file)$/,
  other: /^(?:-I|-cp|-classpath|-ExecutionPolicy)$/i,
};

export function programsOf([command, ...args]: readonly string[], cwd: string): Program[] {
  if (command === undefined) return [];
  if (ASSIGNMENT.test(command)) return programsOf(args, cwd);
  const name = basename(command.replaceAll('\\', '/'))
    .toLowerCase()
    .replace(/\.(?:exe|cmd)$|@[^@]*$/, '');

  if (/^(?:node|nodejs|tsx|ts-node(?:-esm)?|jiti|vite-node|bun|deno)$/.test(name))
    return javascript(name, args, cwd);
  if (/^(?:python|pypy|py)[\d.]*w?$/.test(name)) return python(args, cwd);
  if (/^(?:sh|bash|zsh|dash|ksh|source|\.)$/.test(name)) return shell(args, cwd);
  if (/^(?:npm|pnpm|yarn|npx|pnpx|bunx)$/.test(name)) return nodePackages(name, args, cwd);
  if (/^(?:uv|poetry|pdm|pipenv|hatch|pixi|conda|mcp|fastmcp)$/.test(name))
    return pythonPackages(name, args, cwd);
  if (/^(?:env|exec|nohup|nice|cross-env|dotenv|then|else|do|call)$/.test(name)) {
    const { rest, folder } = readOptions(args, takesValue.wrapper, cwd);
    return programsOf(rest, folder);
  }
  if (name === 'cmd') {
    const rest = args.filter((arg) => !/^\/[a-z]$/i.test(arg));
    return rest.length === 1 ? [{ kind: 'shell-text', text: rest.join(''), cwd }] : programsOf(rest, cwd);
  }
  if (/^(?:ruby|php|perl|lua|java|dotnet|pwsh|powershell|rscript)$/.test(name))
    return file(readOptions(args, takesValue.other, cwd).rest[0], cwd);
  return /[\\/]/.test(command) && !/^(?:docker|podman|uvx|pipx)$/.test(name) ? file(command, cwd) : [];
}

function javascript(runtime: string, args: readonly string[], cwd: string): Program[] {
  const outer = readOptions(args, takesValue.javascript, cwd);
  const verb = /^(?:run|watch|serve|task|x)$/.exec(runtime === 'node' ? '' : (outer.rest[0] ?? ''))?.[0];
  if (verb === 'x') return nodePackages('bunx', outer.rest.slice(1), outer.folder);
  const inner = readOptions(outer.rest.slice(verb ? 1 : 0), takesValue.javascript, outer.folder);
  const options = [...outer.options, ...inner.options];
  const folder = inner.folder;
  const [script] = inner.rest;
  if (script === undefined || options.some(([option]) => /^(?:-e|-p|--eval|--print)$/.test(option)))
    return [];
  if (verb === 'task') return [{ kind: 'deno-task', name: script, cwd: folder }];
  const preloads = options.filter(([option, value]) => PRELOAD_OPTION.test(option) && /^[./]/.test(value));
  const isScriptName =
    (runtime === 'bun' || options.some(([option]) => option === '--run')) && !/[./\\]/.test(script);
  return [
    ...preloads.flatMap(([, path]) => file(path, folder, 'javascript')),
    ...(isScriptName
      ? [{ kind: 'package-script', name: script, cwd: folder } as const]
      : file(script, folder, 'javascript')),
  ];
}

function python(args: readonly string[], cwd: string): Program[] {
  const { options, rest } = readOptions(args, takesValue.python, cwd);
  const has = (letter: string) =>
    options.some(([option]) => /^-[a-zA-Z]+$/.test(option) && option.endsWith(letter));
  if (rest[0] === undefined || has('c')) return [];
  return has('m') ? pythonModule(rest, cwd) : file(rest[0], cwd, 'python');
}

const pythonModule = ([name = '', ...args]: readonly string[], cwd: string): Program[] =>
  /^(?:uv|mcp|fastmcp)$/.test(name)
    ? pythonPackages(name, args, cwd)
    : [{ kind: 'python-module', name, cwd }];

function shell(args: readonly string[], cwd: string): Program[] {
  const { options, rest } = readOptions(args, takesValue.shell, cwd);
  const isText = options.some(([option]) => /^-[a-z]*c$/.test(option));
  return isText ? [{ kind: 'shell-text', text: rest[0] ?? '', cwd }] : file(rest[0], cwd, 'shell');
}

/** A package from the registry is no code of the user's, but `npx tsx server.ts` names some. */
function nodePackages(tool: string, args: readonly string[], cwd: string): Program[] {
  const outer = readOptions(args, takesValue.node_packages, cwd);
  const verb = /^(?:run|run-script|exec|dlx|x)$/.exec(outer.rest[0] ?? '')?.[0];
  const { rest, folder } = readOptions(
    outer.rest.slice(verb ? 1 : 0),
    takesValue.node_packages,
    outer.folder,
  );
  const [name] = rest;
  if (name === undefined) return [];
  if (/^[./]/.test(name)) return file(name, folder, 'javascript');
  const run = name.startsWith('@') ? [] : programsOf(rest, folder);
  if (tool.endsWith('x') || (verb && !verb.startsWith('run')) || run.length > 0) return run;
  // `npm run start --prefix server` has its options last.
  const last = rest.findIndex((word) => word.startsWith('--prefix'));
  return [
    {
      kind: 'package-script',
      name,
      cwd: last < 0 ? folder : readOptions(rest.slice(last), FOLDER_OPTION, folder).folder,
    },
  ];
}

function pythonPackages(tool: string, args: readonly string[], cwd: string): Program[] {
  const outer = readOptions(args, takesValue.python_packages, cwd);
  if (outer.rest[0] !== 'run') return [];
  const { options, rest, folder } = readOptions(
    outer.rest.slice(1),
    takesValue.python_packages,
    outer.folder,
  );
  const [name] = rest;
  if (name === undefined) return [];
  // These two take `server.py:object`.
  if (tool.endsWith('mcp')) return file(name.replace(/:\w+$/, ''), folder, 'python');
  const project = resolve(
    folder,
    [...outer.options, ...options].find(([option]) => option === '--project')?.[1] ?? '.',
  );
  const programs = options.some(([option]) => option === '-m' || option === '--module')
    ? pythonModule(rest, folder)
    : name.endsWith('.py')
      ? file(name, folder, 'python')
      : programsOf(rest, folder);
  if (programs.length === 0) return [{ kind: 'python-command', name, cwd: project }];
  return programs.map((program) =>
    program.kind === 'python-module' ? { ...program, cwd: project } : program,
  );
}

function file(
  word: string | undefined,
  cwd: string,
  language?: 'javascript' | 'python' | 'shell',
): Program[] {
  const isLocal = word !== undefined && !/^(?:npm|jsr|https?):|[$<>*]/.test(word);
  return isLocal ? [{ kind: 'file', path: resolve(cwd, word), language, cwd }] : [];
}

/** The options before the first other word, and the folder that they change to. */
function readOptions(args: readonly string[], hasValue: RegExp, cwd: string) {
  const options: [option: string, value: string][] = [];
  const rest = [...args];
  while (rest[0]?.startsWith('-')) {
    const [option = '', value] = (rest.shift() as string).split(/=(.*)/);
    options.push([option, value ?? (hasValue.test(option) ? rest.shift() : undefined) ?? '']);
  }
  const folders = options.filter(([option]) => FOLDER_OPTION.test(option)).map(([, value]) => value);
  return { options, rest, folder: resolve(cwd, ...folders) };
}
