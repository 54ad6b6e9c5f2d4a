import { mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { manifest, repository, run } from './projects.js';

/** Packs once for all files. `outside` is a folder from which no `node_modules` can be seen. */
export default async function pack({ provide }) {
  const outside = realpathSync(mkdtempSync(join(tmpdir(), 'pillion-install-')));
  await run(repository, 'npm', 'pack', '--pack-destination', outside);
  provide('outside', outside);
  provide('tarball', join(outside, `pillion-${manifest.version}.tgz`));
  return () => rm(outside, { recursive: true, force: true });
}
