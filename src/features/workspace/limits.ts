import { MiB } from '../../base/limits.js';

export const workspaceLimits = {
  /** The largest file that can be replaced or removed while a checkpoint has to keep it. */
  keptFileBytes: 32 * MiB,
  folderEntries: 20_000,
  /** Links followed for one path. */
  links: 40,
  /** Changes of one extension, or of the host, that wait for their turn; and their content. */
  queuedChanges: 1024,
  queuedBytes: 64 * MiB,
} as const;
