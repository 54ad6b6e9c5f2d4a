// Checks the code blocks of pages. "Examples in the manual" in docs/reference/architecture.md has the rules.
import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { parse, type ParseError } from 'jsonc-parser';
import { readManifest } from '../../src/manifest/read-manifest.js';
import { dialects } from '../../src/dialects/dialects.js';
import { scratch } from '../support/extensions.js';
import { read, repository, type Block } from './pages.js';

const run = promisify(execFile);
const isScript = ({ language }: Block) => ['js', 'ts'].includes(language);
const isData = ({ language }: Block) => ['json', 'jsonc', 'toml'].includes(language);
const isFile = ({ label }: Block) => label.includes('.');
const where = ({ page, line }: Block, offset = 0) => `${page}:${line + offset}`;

/** Shell blocks are run by shell.ts, and Python by test/protocol/manual.test.ts. */
const isProse = ({ page, language }: Block) =>
  ['sh', 'text', 'mermaid'].includes(language) ||
  (language === 'python' && page === 'docs/reference/protocol.md');

const EVERYWHERE = `
declare const host: import('pillion').Host;
declare const ctx: import('pillion/sdk').Context;
`;

/** A project with the package installed, and a folder for each page that holds its named blocks. */
export function project(blocks: Block[]) {
  const root = scratch();
  const write = (path: string, text: string) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
    return path;
  };
  const { dependencies, devDependencies } = JSON.parse(read('package.json'));
  for (const name of new Set(
    Object.keys({ ...dependencies, ...devDependencies }).map((id) => id.split('/')[0]),
  ))
    symlinkSync(join(repository, 'node_modules', name), join(root, 'node_modules', name), 'junction');
  write('package.json', '{ "type": "module" }');
  for (const block of blocks.filter(isFile)) write(`${block.page}/${block.label}`, block.code);
  return { root, write };
}

export function uncheckedBlocks(blocks: Block[]): string[] {
  return blocks
    .filter((block) => !isScript(block) && !isData(block) && !isProse(block))
    .map(
      (block) => `${where(block)}: nothing checks "${block.language}". Use ts, js, json, toml, sh or text.`,
    );
}

export async function typeErrors(blocks: Block[]): Promise<string[]> {
  const { root, write } = project(blocks);
  const files = new Map<string, Block>();
  /** By page: the module that has each name which an earlier block imported or declared. */
  const scopes = new Map<string, Map<string, string>>();
  for (const block of blocks.filter(isScript)) {
    if (isFile(block)) {
      files.set(`${block.page}/${block.label}`, block);
      continue;
    }
    const scope = scopes.get(block.page) ?? new Map();
    scopes.set(block.page, scope);
    const code = `${block.code}${block.given}\n`;
    const own = namesIn(code);
    const inherited = [...scope].filter(([name]) => !own.includes(name));
    const imports = inherited.map(([name, from]) => `import { ${name} } from '${from}';\n`).join('');
    const exports = own.map((name) => `${name} as shown_${name}`).join(', ');
    for (const name of own) scope.set(name, `./${block.line}.mjs`);
    const text = `${code}${imports.replace(/\{ (\S+) \}/g, '{ shown_$1 as $1 }')}export { ${exports} };\n`;
    files.set(write(`${block.page}/${block.line}.mts`, text), block);
  }
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    checkJs: true,
    allowImportingTsExtensions: true,
    module: 'nodenext',
    target: 'es2023',
    lib: ['esnext'],
    types: ['node'],
  };
  write(
    'tsconfig.json',
    JSON.stringify({ compilerOptions, files: [write('given.d.ts', EVERYWHERE), ...files.keys()] }),
  );
  const tsc = join(repository, 'node_modules/typescript/bin/tsc');
  const { stdout, stderr } = await run(process.execPath, [tsc], { cwd: root }).catch((failure) => failure);
  return `${stdout}${stderr}`.split(/\n(?! )/).flatMap((report) => {
    const [, file, line, problem] = /^(.*?)\((\d+),\d+\): error ([^]*)/.exec(report) ?? [];
    const block = files.get(file);
    if (!block) return report || [];
    // JavaScript has no annotations to give.
    if (block.language === 'js' && /implicitly has|is of type 'unknown'/.test(problem)) return [];
    const advice = problem.includes('Cannot find name')
      ? ' Import it, or put <!-- given declare const … --> above the block.'
      : '';
    return `${where(block, Number(line))}: ${problem}${advice}`;
  });
}

/** The names that a module imports, or declares at its top. */
function namesIn(code: string): string[] {
  const bindings = [
    ...code.matchAll(/^import (?:type )?(?:\* as )?(\w+|\{[^}]*\})/gm),
    ...code.matchAll(
      /^(?:export |declare |async |await )*(?:const|let|using|function\*?|class|interface|type) (\w+|\{[^}]*\}|\[[^\]]*\])/gm,
    ),
  ].flatMap(([, names]) => names.split(','));
  return [...new Set(bindings.flatMap((binding) => /(\w+)\W*$/.exec(binding.split('=')[0])?.[1] ?? []))];
}

export async function manifestErrors(blocks: Block[]): Promise<string[]> {
  const { root, write } = project(blocks);
  const manifests = dialects.flatMap((dialect) => dialect.manifests);
  const problems = blocks.filter(isData).map(async (block) => {
    const errors: ParseError[] = [];
    const value = block.language === 'toml' ? {} : parse(block.code, errors);
    if (errors.length > 0) return `${where(block)}: this is not JSON.`;
    if (block.label === 'data' || (isFile(block) && !manifests.includes(basename(block.label)))) return [];
    const folder = `${block.page}/${block.line}`;
    if (isFile(block) && block.label.includes('/'))
      return problemOf(block, join(root, block.page, dirname(block.label)));
    if (isFile(block)) write(`${folder}/${block.label}`, block.code);
    else if (block.language === 'toml') write(`${folder}/extension.toml`, block.code);
    else if (value.apiVersion) write(`${folder}/reasonix-plugin.json`, block.code);
    else
      write(`${folder}/pillion.json`, value.name ? block.code : block.code.replace('{', '{ "name": "part",'));
    return problemOf(block, join(root, folder));
  });
  return (await Promise.all(problems)).flat();
}

function problemOf(block: Block, folder: string) {
  const advice = isFile(block)
    ? ''
    : ' If it is no pillion.json, put its file name or "data" after the language.';
  return readManifest(folder, dialects).then(
    () => [],
    (error) => `${where(block)}: ${error.message}${advice}`,
  );
}

/** The scripts that lie directly in their page's folder. Those in a folder of their own are extensions. */
export const isProgram = (block: Block) => isScript(block) && isFile(block) && !block.label.includes('/');

/** Runs it beside its page's other files. It must print what its `// Prints: ` comments say, if it has any. */
export async function runErrors(program: Block, blocks: Block[]): Promise<string[]> {
  const { root } = project(blocks.filter(({ page }) => page === program.page));
  const flags = program.language === 'ts' ? ['--import', 'pillion/typescript'] : [];
  const options = {
    cwd: join(root, program.page),
    env: { ...process.env, PILLION_HOME: join(root, 'home') },
    timeout: 50_000,
  };
  const promised = [...program.code.matchAll(/\/\/ Prints: (.*)/g)].map(([, line]) => `${line}\n`).join('');
  return run(process.execPath, [...flags, program.label], options).then(
    ({ stdout }) =>
      promised && stdout !== promised ? [`${where(program)}: it printed ${JSON.stringify(stdout)}.`] : [],
    (failure) => [`${where(program)}: ${failure.message}`],
  );
}
