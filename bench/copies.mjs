import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const original = (file) => readFileSync(new URL(`sidecars/echo/${file}`, import.meta.url), 'utf8');

/** No two have the same schema, or the host would compile only one. */
function addTool(text, index) {
  const input = { type: 'object', properties: { [`text${index}`]: { type: 'string' } } };
  return text
    .replace('"runtime":', '"contributes": { "tools": "*" },\n  "runtime":')
    .replace(
      'providers:',
      `tools: { echo${index}: { input: ${JSON.stringify(input)}, run: () => '' } },\n  providers:`,
    );
}

/** Copies of the echo sidecar in a temporary folder, each under a name of its own, and with a tool if asked. */
export function copyEcho(count, { withTool = false } = {}) {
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
    const text = original(file).replace(/(?<=name"?: ["'])echo/, `echo-${index}`) + suffix;
    writeFileSync(join(folders[index], file), withTool ? addTool(text, index) : text);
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
