import { createReadStream } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { delimiter, dirname, join, resolve } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { byCodeUnit } from '../../../base/collections.js';
import { DEFAULT_LIMITS } from '../../../manifest/fingerprint.js';
import type { ResolvedLocal } from '../config/resolve.js';
import { programsOf, type Program } from './command-line.js';
import { javascriptEntry, javascriptImports, SCRIPT } from './javascript.js';
import { ownData } from './own-data.js';
import { pythonImports, pythonModule } from './python.js';
import { commandsIn } from './shell.js';
import { findUp, isFile, settingsIn, textOf } from './sources.js';
import { valueAt } from '../../../base/json.js';
import { isInstalled } from '../../../catalog/code/imports.js';

type Language = 'javascript' | 'python' | 'shell';

/**
 * A local server's code, as sorted absolute paths: the program that its command line names, and the sources that this
 * loads. Going by imports, and not by folders, keeps out its data and its neighbours.
 * A program that does not exist yet is listed too.
 *
 * @param onScript Hears the text of each package script that is run on the way.
 */
export async function serverFiles(
  server: ResolvedLocal,
  onScript?: (text: string) => void,
): Promise<string[]> {
  const search = new Search(server.env, onScript);
  await search.command([server.command, ...server.args], server.cwd);
  for (const path of await ownData([...search.files], server)) search.files.delete(path);
  return [...search.files].sort(byCodeUnit);
}

class Search {
  readonly files = new Set<string>();
  /** Scripts of a package may call each other. */
  readonly #seen = new Set<string>();

  constructor(
    private readonly env: Readonly<Record<string, string>>,
    private readonly onScript?: (text: string) => void,
  ) {}

  async command(words: readonly string[], cwd: string): Promise<void> {
    for (const program of programsOf(words, cwd)) {
      const key = JSON.stringify(program);
      if (this.#seen.has(key) || this.#seen.size > DEFAULT_LIMITS.files) continue;
      this.#seen.add(key);
      await this.#program(program);
    }
  }

  async #program(program: Program): Promise<void> {
    const { cwd } = program;
    switch (program.kind) {
      case 'file':
        return this.#file(program.path, cwd, program.language);
      case 'shell-text':
        return this.#shell(program.text, cwd);
      case 'package-script':
      case 'deno-task': {
        const [name, table] =
          program.kind === 'deno-task' ? ['deno.json', 'tasks'] : ['package.json', 'scripts'];
        const file = await findUp(name, cwd);
        const text = file && valueAt(await settingsIn(file), [table, program.name]);
        if (!file || typeof text !== 'string') return;
        this.onScript?.(text);
        return this.#shell(text, dirname(file));
      }
      case 'python-module':
        return this.#pythonModule(`${program.name}.__main__`, cwd);
      case 'python-command': {
        const file = await findUp('pyproject.toml', cwd);
        const settings = file && (await settingsIn(file));
        const target = [['project'], ['tool', 'poetry']]
          .map((table) => valueAt(settings, [...table, 'scripts', program.name]))
          .find((it) => typeof it === 'string');
        return file && target ? this.#pythonModule(target.replace(/:.*/, ''), dirname(file)) : undefined;
      }
    }
  }

  async #file(named: string, cwd: string, given?: Language): Promise<void> {
    const entry = given === 'javascript' ? await javascriptEntry(named) : undefined;
    const main = join(named, '__main__.py');
    const found = entry ?? (given === 'python' && (await isFile(main)) ? main : named);
    const path = await realpath(found).catch(() => found);
    if (isInstalled(path)) return void this.files.add(path);
    const language = given ?? (await languageOf(path));
    if (language === 'javascript') return this.#follow([path], javascriptImports);
    if (language === 'python') {
      const roots = [dirname(path), ...(await this.#pythonRoots(dirname(path), cwd))];
      return this.#follow([path], (file) => pythonImports(file, roots));
    }
    // A virtual environment's `activate` names nothing of the server's.
    if (/[\\/]activate$/.test(path)) return;
    this.files.add(path);
    if (language === 'shell') await this.#shell(await textOf(path), cwd, path);
  }

  async #shell(text: string, start: string, script?: string): Promise<void> {
    let cwd = start;
    for (const words of commandsIn(text, this.env, script)) {
      if (words[0] === 'cd') cwd = resolve(cwd, words.findLast((word) => !/^\d?>/.test(word)) ?? '.');
      else await this.command(words, cwd);
    }
  }

  async #pythonModule(name: string, cwd: string): Promise<void> {
    const roots = [cwd, ...(await this.#pythonRoots(cwd, cwd))];
    await this.#follow(await pythonModule(name, roots), (file) => pythonImports(file, roots));
  }

  /** Besides `PYTHONPATH`, the project that is installed for editing, as uv and Poetry do it. */
  async #pythonRoots(folder: string, cwd: string): Promise<string[]> {
    const project = dirname((await findUp('pyproject.toml', folder)) ?? join(cwd, 'pyproject.toml'));
    const listed = (this.env.PYTHONPATH ?? '').split(delimiter).filter(Boolean);
    return [...listed.map((path) => resolve(cwd, path)), project, join(project, 'src')];
  }

  async #follow(entries: readonly string[], importsOf: (path: string) => Promise<string[]>): Promise<void> {
    const queue = [...entries];
    for (const path of queue) {
      if (this.files.has(path)) continue;
      if (this.files.add(path).size > DEFAULT_LIMITS.files)
        throw new Error(`there are more than ${DEFAULT_LIMITS.files}`);
      if (!/\.(?:json|node)$/.test(path)) queue.push(...(await importsOf(path)));
    }
  }
}

/** Of a file that is run directly. */
async function languageOf(path: string): Promise<Language | undefined> {
  if (SCRIPT.test(path)) return 'javascript';
  if (path.endsWith('.py')) return 'python';
  if (/\.(?:sh|cmd|bat)$/.test(path)) return 'shell';
  const start = (await isFile(path))
    ? await readText(createReadStream(path, { end: 255 })).catch(() => '')
    : '';
  const shebang = /^#!.*/.exec(start)?.[0] ?? '';
  if (/\b(?:node|tsx|bun|deno)\b/.test(shebang)) return 'javascript';
  if (/\b(?:python|uv\b)/.test(shebang)) return 'python';
  return /\b(?:ba|z|da|k)?sh\b/.test(shebang) ? 'shell' : undefined;
}
