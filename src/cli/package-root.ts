import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The folder of this copy of the package. */
export const packageRoot = fileURLToPath(new URL('../..', import.meta.url)).replace(/[\\/]$/, '');

export const packageVersion = (
  JSON.parse(readFileSync(`${packageRoot}/package.json`, 'utf8')) as { version: string }
).version;
