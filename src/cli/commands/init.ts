import { cp, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { pillionCommand } from '../../base/pillion-command.js';
import { messageOf } from '../../base/errors.js';
import { terminalQuote } from '../../base/shell-word.js';
import { exitCodes, usageError, type Invocation } from '../command.js';
import { packageRoot } from '../package-root.js';
import { print, printJson } from '../terminal.js';
import { vendorSdk } from '../vendor-sdk.js';

/** The name that the templates have, so that they are themselves valid extensions. */
const PLACEHOLDER = 'my-extension';
const SDK = 'vendor/pillion';

export async function run({ args: [given = ''], flags }: Invocation<{ template?: string }>): Promise<number> {
  const { template = 'typescript' } = flags;
  const folder = resolve(given);
  const id = idFrom(basename(folder));
  await makeEmptyFolder(folder);

  const isNode = template !== 'python';
  const files = new Map<string, string>();
  for (const part of isNode ? [template, 'node'] : [template]) {
    const source = join(packageRoot, 'templates', part);
    for (const name of await readdir(source))
      files.set(name, (await readFile(join(source, name), 'utf8')).replaceAll(PLACEHOLDER, id));
  }
  files.set('.gitignore', isNode ? 'node_modules/\n' : '__pycache__/\n.venv/\n');
  if (isNode) files.set('package.json', packageJson(id));
  for (const [name, text] of files) await writeFile(join(folder, name), text, { flag: 'wx' });
  if (isNode) {
    await vendorSdk(join(folder, SDK), template === 'typescript');
    // What `npm install` would make of the dependency, with no npm and no link.
    await cp(join(folder, SDK), join(folder, 'node_modules', 'pillion'), { recursive: true });
  }

  const testCommand = isNode ? 'npm test' : 'python3 -m unittest';
  if (flags.json) {
    printJson({ id, folder, template, files: [...files.keys()].sort(), testCommand });
  } else {
    print(['green', 'Created'], ` "${id}" in ${folder}. Next:\n`);
    print(`  ${pillionCommand('call', given, 'input.receive')} '{"text":"  hello  "}'`);
    print(`  ${pillionCommand('dev', given)}`);
    print(`  cd ${terminalQuote(given)} && ${testCommand}`);
  }
  return exitCodes.ok;
}

function idFrom(folderName: string): string {
  const letters = folderName.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  return (
    letters
      .replace(/[^a-z0-9._-]+/g, '-')
      .replace(/^[._-]+|[._-]+$/g, '')
      .slice(0, 64) || PLACEHOLDER
  );
}

async function makeEmptyFolder(folder: string): Promise<void> {
  const hint = 'Name a new or an empty folder. Nothing was changed.';
  const present = await mkdir(folder, { recursive: true })
    .then(() => readdir(folder))
    .catch((thrown: unknown) => {
      throw usageError(`${folder} cannot be made a folder: ${messageOf(thrown)}`, hint);
    });
  if (present.some((name) => name !== '.git')) throw usageError(`${folder} is not empty.`, hint);
}

function packageJson(name: string): string {
  const dependencies = { pillion: `file:${SDK}` };
  return `${JSON.stringify({ name, version: '0.1.0', private: true, type: 'module', scripts: { test: 'node --test' }, dependencies }, null, 2)}\n`;
}
