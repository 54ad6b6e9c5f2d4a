import { MiB } from '../../protocol/limits.js';

export const workspaceLimits = {
  /** What is read or written in one call. In base64 it still fits a frame. */
  fileBytes: 4 * MiB,
  folderEntries: 20_000,
  /** Links followed for one path. */
  links: 40,
  /** Changes that wait for their turn, and their content. */
  queuedChanges: 1024,
  queuedBytes: 64 * MiB,
} as const;
