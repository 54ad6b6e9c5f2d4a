import { readdir } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PillionError } from '../../src/base/errors.js';

export interface PageFile {
  readonly file: string;
  readonly contentType: string;
}

const contentTypes = new Map([
  ['.html', 'text/html; charset=utf-8'],
  ['.js', 'text/javascript; charset=utf-8'],
  ['.css', 'text/css; charset=utf-8'],
  ['.txt', 'text/plain; charset=utf-8'],
  ['.svg', 'image/svg+xml'],
]);

export const pageHint =
  'In a bundled host, ship a copy of pillion/dist/inspector-page and name it as pageFolder.';

/**
 * The page's files, by the path that serves each. A request is only ever looked up here, and never becomes a
 * path. It is empty when the package's own page is not there: the trace can still be downloaded then.
 */
export async function listPageFiles(pageFolder: string | undefined): Promise<Map<string, PageFile>> {
  for (const folder of pageFolder === undefined ? ownFolders() : [pageFolder]) {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    const files = new Map<string, PageFile>();
    for (const entry of entries) {
      const contentType = contentTypes.get(extname(entry.name));
      const path = entry.name === 'index.html' ? '/' : `/${entry.name}`;
      if (contentType && !entry.isDirectory())
        files.set(path, { file: join(folder, entry.name), contentType });
    }
    if (files.has('/')) return files;
  }
  if (pageFolder === undefined) return new Map();
  throw new PillionError('INVALID_OPTIONS', {
    message: `pageFolder: ${pageFolder} has no index.html.`,
    hint: pageHint,
  });
}

/** As seen from the package and from its source. */
function ownFolders(): string[] {
  try {
    const here = import.meta.url;
    return ['../../inspector-page', '../../dist/inspector-page'].map((path) =>
      fileURLToPath(new URL(path, here)),
    );
  } catch {
    // A CommonJS bundle has no `import.meta.url`. Outside a `try`, esbuild warns of that.
    return [];
  }
}
