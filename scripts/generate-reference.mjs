// Writes docs/reference and schema/ from the schemas. A test fails when those files are out of date.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { generatedFiles } from './reference/pages.mjs';

const files = await generatedFiles();
rmSync('docs/reference', { recursive: true, force: true });
mkdirSync('docs/reference');
for (const [path, text] of Object.entries(files)) writeFileSync(path, text);
