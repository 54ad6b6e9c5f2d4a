import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { packageRoot, packageVersion } from './package-root.js';

const FILES = [
  'LICENSE',
  'dist/entries/sdk.js',
  'dist/entries/sdk.LICENSES.txt',
  'dist/sdk/zod-json-schema.js',
  'schema/pillion.schema.json',
];
/** A comment is matched too, so that an example in it is passed over. */
const IMPORT = /^\s*\/\*[^]*?\*\/|(\bfrom |\bimport\()['"]([^'"]+)['"]/gm;

const locate = (specifier: string) => createRequire(join(packageRoot, 'package.json')).resolve(specifier);

/**
 * Writes the part of this package that an extension runs on, as a package that depends on no other. An extension that
 * holds it needs no registry, and nothing from the host that installs it.
 */
export async function vendorSdk(folder: string, withTypeScript: boolean): Promise<void> {
  for (const file of FILES) await cp(join(packageRoot, file), join(folder, file));
  await copyTypes(join(folder, 'types'));
  const exports: Record<string, unknown> = {
    './sdk': { types: './types/pillion/entries/sdk.d.ts', default: './dist/entries/sdk.js' },
    './package.json': './package.json',
  };
  if (withTypeScript) {
    const jiti = dirname(locate('jiti/package.json'));
    for (const name of ['LICENSE', 'package.json', 'dist', 'lib'])
      await cp(join(jiti, name), join(folder, 'jiti', name), { recursive: true });
    exports['./typescript'] = './jiti/lib/jiti-register.mjs';
  }
  const manifest = { name: 'pillion', version: packageVersion, license: 'MIT', type: 'module', exports };
  await writeFile(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  // Many a project ignores every `dist`.
  await writeFile(join(folder, '.gitignore'), '!*\n');
}

/** The SDK's declarations and all that they import, each library's in a folder of its name. */
async function copyTypes(target: string): Promise<void> {
  const roots = new Map([[join(packageRoot, 'dist/types/src'), 'pillion']]);
  const placeOf = (file: string) => {
    const [root, name] = [...roots].find(([it]) => file.startsWith(it + sep)) ?? [dirname(file), ''];
    return join(target, name, relative(root, file));
  };
  const libraryFile = (specifier: string) => {
    const [name = ''] = /^(?:@[^/]+\/)?[^/]+/.exec(specifier) ?? [];
    const file = locate(specifier);
    const marker = join('node_modules', name);
    roots.set(file.slice(0, file.lastIndexOf(marker + sep) + marker.length), name);
    return file;
  };

  const files = new Set([join(packageRoot, 'dist/types/src/entries/sdk.d.ts')]);
  for (const file of files) {
    const place = placeOf(file);
    const text = (await readFile(file, 'utf8')).replace(
      IMPORT,
      (whole, start?: string, specifier?: string) => {
        if (specifier === undefined || specifier.startsWith('node:')) return whole;
        const script = specifier.startsWith('.') ? join(dirname(file), specifier) : libraryFile(specifier);
        const imported = script.replace(/\.c?js$/, '.d.ts');
        files.add(imported);
        const way = relative(dirname(place), placeOf(imported)).replaceAll(sep, '/');
        return `${start}'./${way.replace(/\.d\.ts$/, '.js')}'`;
      },
    );
    await mkdir(dirname(place), { recursive: true });
    await writeFile(place, text);
  }
  for (const [root, name] of [...roots].slice(1))
    await cp(join(root, 'LICENSE'), join(target, name, 'LICENSE'));
}
