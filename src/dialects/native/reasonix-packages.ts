import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { readManifestText } from '../../manifest/manifest-text.js';
import type { Import } from '../../catalog/settings.js';
import { extensionName, notBlank, processText } from './manifest-fields.js';

const FILE = 'plugin-packages.json';

const packages = z.looseObject({
  version: z.optional(z.literal(1)),
  plugins: z.optional(
    z.array(
      z.looseObject({
        name: extensionName,
        root: processText.check(notBlank),
        enabled: z.optional(z.boolean()),
      }),
    ),
  ),
});

/** What Reasonix has installed, from its list or its home. The list is only ever read. */
export function reasonixPackages(place = reasonixHome()): Import {
  const path = resolve(place.endsWith('.json') ? place : join(place, FILE));
  const folder = dirname(path);
  return {
    path,
    async read() {
      if (!statSync(path, { throwIfNoEntry: false })) return [];
      const source = parseJsonSource({ folder, path, text: await readManifestText(path) });
      const { plugins = [] } = new ManifestDocument(source).read(packages, 'version');
      return plugins.map(({ name, root, enabled = false }) => ({
        id: name,
        folder: resolve(folder, root),
        enabled,
      }));
    },
  };
}

function reasonixHome(): string {
  const { REASONIX_HOME, APPDATA } = process.env;
  if (REASONIX_HOME) return REASONIX_HOME;
  return process.platform === 'win32' && APPDATA ? join(APPDATA, 'reasonix') : join(homedir(), '.reasonix');
}
