import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createCatalog, type CatalogOptions, type InstallOptions } from '../../src/entries/catalog.js';

export function writeFiles(folder: string, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'string' ? content : JSON.stringify(content, null, 2),
    );
  }
  return folder;
}

export function manifest(name: string, runtime: object = {}, top: object = {}) {
  return { name, version: '1.0.0', ...top, runtime: { command: 'node', args: ['index.mjs'], ...runtime } };
}

/** An extension that is only ever looked at. */
export function writeExtension(folder: string, name: string, runtime: object = {}, top: object = {}) {
  return writeFiles(folder, { 'pillion.json': manifest(name, runtime, top), 'index.mjs': '' });
}

function bareFolder() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pillion catalog é-')));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  return root;
}

/** A catalog whose home, workspace and bundled folder lie side by side in `root`. */
export function testCatalog(options: CatalogOptions = {}, root = bareFolder()) {
  const home = join(root, 'home');
  const workspaceRoot = join(root, 'repo');
  for (const folder of [workspaceRoot, join(root, 'bundled')]) mkdirSync(folder);
  const open = (more: CatalogOptions = {}) =>
    createCatalog({ home, workspaceRoot, folders: { bundled: join(root, 'bundled') }, ...options, ...more });
  const catalog = open();
  const records = async () => (await catalog.discover()).records;
  return {
    root,
    home,
    catalog,
    /** Another catalog on the same folders. */
    open,
    records,
    bundled: (name: string) => join(root, 'bundled', name),
    user: (name: string) => join(home, 'extensions', name),
    workspace: (name: string) => join(workspaceRoot, '.pillion', 'extensions', name),
    elsewhere: (name: string) => join(root, 'elsewhere', name),
    record: async (id: string) => (await records()).find((record) => record.id === id)!,
    states: async () => (await records()).map(({ id, source, state }) => `${id} ${source} ${state}`),
    enable: async (idOrFolder: string) => (await catalog.prepareEnable(idOrFolder)).commit(),
    install: async (source: string, how?: InstallOptions) =>
      (await catalog.prepareInstall(source, how)).commit(),
    /** The names in a folder of the home. */
    inHome: (folder: string) => {
      mkdirSync(join(home, folder), { recursive: true });
      return readdirSync(join(home, folder));
    },
  };
}
