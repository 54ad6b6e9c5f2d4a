// What an extension asks of pip. pip never reads the extension's own files: those can choose an index, put the value
// of a variable in a URL, or have a package built.
import { existsSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { messageOf } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { quote } from '../../manifest/manifest-error.js';
import { readManifestText } from '../../manifest/manifest-text.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { isWithin } from '../../storage/paths.js';
import { printable } from './job.js';

/** Lines for pip. A path in the extension's folder starts with `./`, and is escaped as in a URL. */
export interface Requirements {
  readonly packages: string[];
  readonly constraints: string[];
  readonly options: string[];
  readonly undone: string[];
}

const MANAGES_ITS_OWN = /^(?:uvx?|poetry|pipenv|pipx|pdm|hatch|conda|pixi)(?:\.exe)?$/;
const OPTION = /^(--[\w-]+|-\w)[ =]*(.*)$/;
const NAME = String.raw`[A-Za-z\d][\w.-]*(?: *\[[\w., -]*\])?`;
const MARKER = String.raw`(?: *;[\w.,'"()<>=!~* -]+?)?`;
const HASHES = String.raw`(?: +--hash[ =]\w+:[\da-f]+)*`;
const FROM_INDEX = new RegExp(String.raw`^${NAME}(?: *\(?[<>=!~][\w.,<>=!~*+() -]*?)?${MARKER}${HASHES}$`);
const WHEEL = new RegExp(String.raw`^(${NAME} *@ *)?([^;]+?\.whl)((?:#\w+=\w+)?${MARKER}${HASHES})$`);
const ARCHIVE = /^[^<>=!~;]*\.(?:zip|tgz|tar(?:\.\w+)?)\b/i;

export const shownRequirement = (line: string) =>
  printable(line.replace(/ +--hash.*/, '').replace(/\/\/[^/]*@/, '//'));

/** @param origin The folder that this one is a copy of, from which paths that lead out of it are meant. */
export async function requirementsOf(
  { folder, runtime }: ExtensionDescriptor,
  origin?: string,
): Promise<Requirements> {
  const found: Requirements = { packages: [], constraints: [], options: [], undone: [] };
  if (MANAGES_ITS_OWN.test(basename(runtime?.command ?? ''))) return found;
  const seen = new Set<string>();
  const skip = (line: string, why: string) =>
    void found.undone.push(`The Python requirement ${quote(shownRequirement(line))} is left out: ${why}.`);

  function placeOf(written: string): string | undefined {
    if (/^https?:\/\/[^\s$]+$/i.test(written)) return written;
    const path = /^file:\/\/\//.test(written) ? fileURLToPath(written) : written.replace(/^file:/, '');
    if (/^\w\w+[+:]/.test(path)) return undefined;
    const [here, base] = [resolve(origin ?? folder, path), origin ?? folder];
    if (isWithin(here, base)) return `./${relative(base, here).split(sep).map(encodeURIComponent).join('/')}`;
    return origin && pathToFileURL(here).href;
  }

  function addPackage(line: string, list: string[]): void {
    const [, name = '', wheel, rest = ''] = WHEEL.exec(line) ?? [];
    const place = wheel && placeOf(wheel);
    // After a URL, pip sees a marker only behind a space.
    if (place) list.push(name + place + rest.replace(/ *;/, ' ; '));
    else if (wheel) skip(line, 'it lies outside the extension, or names a variable');
    else if (FROM_INDEX.test(line) && !ARCHIVE.test(line) && !/ -(?!-hash)/.test(line)) list.push(line);
    else skip(line, 'only wheels are installed, and nothing is built');
  }

  async function read(path: string, parse: (text: string) => Promise<void>): Promise<void> {
    if (seen.has(path)) return;
    seen.add(path);
    try {
      if (!isWithin(path, folder)) throw new Error('it lies outside the extension');
      await parse(await readManifestText(path));
    } catch (thrown) {
      const [why] = messageOf(thrown).split('\n');
      found.undone.push(`The Python packages in ${quote(relative(folder, path))} are left out: ${why}.`);
    }
  }

  const addFile = (path: string, list: string[]): Promise<void> =>
    read(path, async (text) => {
      for (const written of text
        .replace(/(?<=^|\s)#.*/g, '')
        .replace(/\\(?:\r\n?|\n)/g, '')
        .split(/\r\n?|\n/)) {
        const line = written.replace(/\s+/g, ' ').trim();
        const [, option = '', value = line] = OPTION.exec(line) ?? [];
        const links = /^(?:-f|--find-links)$/.test(option) ? placeOf(value) : undefined;
        if (line === '' || /^--(?:require-hashes|prefer-binary|only-binary)$/.test(option)) continue;
        if (/^(?:-r|--requirement)$/.test(option)) await addFile(resolve(dirname(path), value), list);
        else if (/^(?:-c|--constraint)$/.test(option))
          await addFile(resolve(dirname(path), value), found.constraints);
        else if (/^(?:-e|--editable)?$/.test(option) && /^\.\/?(?:\[.*\])?$/.test(value)) await addProject();
        else if (option === '--no-index' || option === '--pre') found.options.push(option);
        else if (links && !links.startsWith('http')) found.options.push(`--find-links ${links}`);
        else if (/^(?:-e|--editable)?$/.test(option)) addPackage(value, list);
        else
          found.undone.push(
            `The option ${quote(option)} in ${quote(relative(folder, path))} is not used: pip has only your own settings.`,
          );
      }
    });

  const addProject = () =>
    read(join(folder, 'pyproject.toml'), async (text) => {
      const { project, tool } = (await import('smol-toml')).parse(text);
      const { dependencies, scripts } = isRecord(project) ? project : {};
      for (const line of Array.isArray(dependencies) ? dependencies : [])
        addPackage(typeof line === 'string' ? line.trim() : JSON.stringify(line), found.packages);
      if (isRecord(project) && (scripts !== undefined || existsSync(join(folder, 'src'))))
        found.undone.push(
          'The project in "pyproject.toml" is not built or installed itself: only its dependencies are.',
        );
      if (dependencies === undefined && isRecord(tool) && isRecord(tool.poetry))
        throw new Error('only those under [project] are read, and not those under [tool.poetry]');
    });

  const has = (name: string) => existsSync(join(folder, name));
  if (has('requirements.txt')) await addFile(join(folder, 'requirements.txt'), found.packages);
  if (found.packages.length === 0 && has('pyproject.toml')) await addProject();
  const unread =
    found.packages.length > 0
      ? ['uv.lock', 'poetry.lock', 'pdm.lock', 'pylock.toml', 'Pipfile.lock']
      : ['setup.py', 'Pipfile', 'environment.yml'];
  for (const name of unread.filter(has))
    found.undone.push(
      `${quote(name)} is not read: Python packages, and their versions, come from "requirements.txt" or "pyproject.toml".`,
    );
  return found;
}
