import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const original = (file) => readFileSync(new URL(`sidecars/echo/${file}`, import.meta.url), 'utf8');

/** Copies of the echo sidecar in a temporary folder, each under a name of its own. */
export function copyEcho(count) {
  const root = mkdtempSync(join(tmpdir(), 'pillion-bench-'));
  mkdirSync(join(root, 'node_modules'));
  symlinkSync(
    fileURLToPath(new URL('..', import.meta.url)),
    join(root, 'node_modules', 'pillion'),
    'junction',
  );

  const folders = Array.from({ length: count }, (_, index) => join(root, `echo-${index}`));
  let edits = 0;
  function write(index, file, suffix = '') {
    writeFileSync(
      join(folders[index], file),
      original(file).replace(/(?<=name"?: ["'])echo/, `echo-${index}`) + suffix,
    );
  }
  for (const [index, folder] of folders.entries()) {
    mkdirSync(folder);
    for (const file of ['pillion.json', 'index.mjs']) write(index, file);
  }
  return {
    folders,
    edit: (index) => write(index, 'index.mjs', `// Edit ${++edits}\n`),
    remove: () => rmSync(root, { recursive: true }),
  };
}
