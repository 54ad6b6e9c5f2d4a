import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { ExtensionDescriptor } from '../../src/ports/descriptor.js';
import { PillionError } from '../../src/base/errors.js';

/** A folder that lasts for one test. Its name has a space and an accent, as users' folders do. */
export function folderWith(files: Record<string, string | Buffer> = {}): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'pillion café ')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  writeFiles(folder, files);
  return folder;
}

export function writeFiles(folder: string, files: Record<string, string | Buffer>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

export function descriptorWith(fields: Partial<ExtensionDescriptor>): ExtensionDescriptor {
  const folder = fields.folder ?? join(tmpdir(), 'sample');
  return {
    id: 'sample',
    dialect: 'pillion',
    folder,
    manifestPath: join(folder, 'pillion.json'),
    runtime: { command: 'node', args: [], env: {}, inheritEnv: [] },
    required: false,
    subscriptions: [],
    slots: [],
    capabilities: [],
    provides: [],
    requires: [],
    stopFirst: false,
    ...fields,
  };
}

export async function errorOf(work: () => unknown): Promise<PillionError> {
  try {
    await work();
  } catch (thrown) {
    if (thrown instanceof PillionError) return thrown;
    throw thrown;
  }
  throw new Error('Expected a PillionError, and nothing was thrown.');
}
