// Finds an extension's code outside its folder. Its imports and links are its own word, so they show only installed
// packages, Pillion, and the scripts and packages of the project that it is part of.
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { attempt } from '../../../base/errors.js';
import { ownFile } from '../../../base/own-file.js';
import { CODE_FILE } from '../../../manifest/file-set.js';
import { findProgram } from '../../../manifest/launch-fault.js';
import { hasOwnFolder, type ExtensionDescriptor } from '../../../ports/descriptor.js';
import type { LaunchSpec } from '../../../ports/format.js';
import { trace, upFrom } from './links.js';
import type { View } from './view.js';

const PACKAGE_FILES = ['package.json', 'pyproject.toml'];

export class Code {
  /** The real paths that were asked for, and are not shown. */
  readonly withheld = new Set<string>();
  /** The folders in which code may be linked or imported. */
  readonly #projects: string[] = [];

  /** @param isHome Whether a folder is a home, or has one in it. */
  constructor(
    private readonly view: View,
    private readonly isHome: (real: string) => boolean,
  ) {}

  /** @param linked The packages and modules that it was found to import. */
  add(extension: ExtensionDescriptor, linked: readonly string[], spec?: LaunchSpec): void {
    const folder = trace(extension.folder).real;
    if (hasOwnFolder(extension)) this.#addRoot(folder);
    else for (const script of namedScripts(extension, spec)) this.#addScript(script);
    const packages = [folder, ...linked].flatMap((path) => linksIn(join(path, 'node_modules')));
    for (const path of new Set([...linked, ...packages])) this.#addLinked(path);
    const sdks = upFrom(folder).map((it) => join(it, 'node_modules', 'pillion'));
    for (const path of [ownFile('.'), sdks.find((it) => existsSync(it))]) if (path) this.#addSdk(path);
  }

  #addRoot(folder: string): void {
    const isProject = (path: string) =>
      ['.git', ...PACKAGE_FILES].some((name) => existsSync(join(path, name)));
    this.#projects.push(this.#foldersAbove(folder).findLast(isProject) ?? folder);
    this.#addPackagesAbove(folder);
  }

  /** With its package or its folder of hooks, whose other files it may read. */
  #addScript(path: string): void {
    const traced = trace(path);
    if (traced.kind !== 'file' || this.view.isPlanted(traced)) return;
    const folders = this.#foldersAbove(dirname(traced.real));
    const isPackage = (folder: string) => PACKAGE_FILES.some((name) => existsSync(join(folder, name)));
    const root = folders.find((it) => isPackage(it) || basename(it) === 'hooks');
    this.view.add(traced, 'code');
    if (root !== undefined) this.view.add(trace(root), 'workspace');
    if (folders[0] !== undefined) this.#addRoot(folders[0]);
  }

  #addLinked(path: string): void {
    const traced = trace(path);
    const { real, kind } = traced;
    if (kind === 'missing' || this.view.isPlanted(traced) || basename(path) === 'pillion') return;
    const isCode = kind === 'file' ? CODE_FILE.test(real) : existsSync(join(real, 'package.json'));
    const isInProject = this.#foldersAbove(dirname(real)).some((it) => this.#projects.includes(it));
    const isInstalled = upFrom(real).some((it) => basename(it) === 'node_modules');
    if (!isCode || !(isInProject || isInstalled || this.view.accessAt(real) === 'read')) {
      if (isCode) this.withheld.add(real);
      return;
    }
    this.view.add(traced, 'code');
    this.#addPackagesAbove(kind === 'file' ? dirname(real) : real);
  }

  /** Of a checkout that is linked, only the build. */
  #addSdk(path: string): void {
    if (!existsSync(join(path, 'dist', 'entries', 'sdk.js'))) return;
    const { real } = trace(path);
    for (const name of ['package.json', 'dist'])
      if (trace(join(real, name)).links.length === 0) this.view.addCode(join(path, name));
    this.#addPackagesAbove(real);
  }

  /** Where Node looks for packages, and for the `type` of a module. */
  #addPackagesAbove(folder: string): void {
    const folders = upFrom(folder);
    for (const path of folders.map((it) => join(it, 'node_modules')))
      if (basename(trace(path).real) === 'node_modules') this.view.addCode(path);
    const nearest = folders.map((it) => join(it, 'package.json')).find((it) => existsSync(it));
    const traced = nearest === undefined ? undefined : trace(nearest);
    if (traced?.links.length === 0) this.view.add(traced, 'workspace');
  }

  /** From the folder up to below a home. */
  #foldersAbove(folder: string): string[] {
    const folders = upFrom(folder);
    return folders.slice(0, folders.findIndex(this.isHome));
  }
}

/** Those of its sources that the config file itself names, which is what a person reads and agrees to. */
function namedScripts({ sources = [], inProcess }: ExtensionDescriptor, spec?: LaunchSpec): string[] {
  if (!spec) return [];
  const words = [spec.command, ...spec.args].flatMap((it) => [
    it,
    ...it.replace(/["']/g, '').split(/[\s;&|]+/),
  ]);
  const expand = (word: string) =>
    word.replace(/^~(?=\/)|\$\{?(\w+)\}?/g, (_, name: string = 'HOME') => spec.env[name] ?? '');
  const paths = [...words, ...words.map(expand)].map((word) => resolve(spec.cwd, word));
  return [...new Set(paths)].filter((path) => {
    const { real } = trace(path);
    return (inProcess || sources.includes(real)) && (CODE_FILE.test(real) || !!findProgram(real, spec));
  });
}

function linksIn(folder: string): string[] {
  const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries.flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isSymbolicLink() ? [path] : entry.name.startsWith('@') ? linksIn(path) : [];
  });
}
