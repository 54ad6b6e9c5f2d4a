// Writes schema/pillion.schema.json from the zod schema that reads the manifest.
import { writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { outputFiles } = await build({
  entryPoints: ['src/dialects/native/pillion-manifest-schema.ts'],
  bundle: true,
  format: 'esm',
  platform: 'node',
  write: false,
});
const { pillionJsonSchema } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);

writeFileSync('schema/pillion.schema.json', `${JSON.stringify(pillionJsonSchema(), null, 2)}\n`);
