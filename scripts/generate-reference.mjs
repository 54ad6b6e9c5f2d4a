// Writes docs/reference and schema/ from the schemas. A test fails when those files are out of date.
import { writeFileSync } from 'node:fs';
import { generatedFiles } from './reference/pages.mjs';

const files = await generatedFiles();
for (const [path, text] of Object.entries(files)) writeFileSync(path, text);
