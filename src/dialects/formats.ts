import type { ManifestFormat } from '../ports/manifest-format.js';
import { wireCapabilities } from './native/manifest-fields.js';
import { pillionFormat } from './native/pillion-manifest.js';
import { reasonixFormat } from './native/reasonix-manifest.js';
import { openclawFormat } from './openclaw/manifest.js';
import { productizeFormat } from './productize/format.js';

/** The static half of every dialect, in the order in which a folder is tried. It loads nothing of the runtime. */
export const manifestFormats: readonly ManifestFormat[] = [
  pillionFormat,
  reasonixFormat,
  productizeFormat(),
  openclawFormat,
];

/** What a manifest may declare on any host. */
export const builtInCapabilities = [...wireCapabilities, 'state', 'workspace', 'events.publish'];
