export const KiB = 1024;
export const MiB = 1024 * KiB;

/** How many hooks or events may lead one to the next. */
export const MAX_CASCADE = 8;

/** How far a stream's source that takes no credit may run ahead of its reader, before it is held back. */
export const HOLD_BACK_BYTES = MiB;

/** The limits that both ends of the native wire rely on. */
export const wireLimits = {
  /** One line in either direction, its line ending included. */
  frameBytes: 8 * MiB,
  /** A larger hook payload travels to a plain peer as a content reference. */
  inlinePayloadBytes: 64 * KiB,
  contentPageBytes: 256 * KiB,
  contentObjectBytes: 8 * MiB,
  /** A workspace file that is read or written. In base64 it still fits a frame. */
  fileBytes: 4 * MiB,
  /** In one `pillion/stream/chunks`. */
  batchedChunks: 256,
  /** Requests of one sidecar that the host serves at a time. */
  concurrentRequests: 64,
  /** How many of those the SDK spends on questions. Further ones wait in the sidecar. */
  concurrentQuestions: 24,
} as const;

/** Whether `text` takes more than `limit` bytes as UTF-8. Most texts are settled by their length alone. */
export function exceedsBytes(text: string, limit: number): boolean {
  return text.length > limit || (text.length * 3 > limit && Buffer.byteLength(text) > limit);
}

export function formatBytes(bytes: number): string {
  if (bytes >= MiB) return `${Number((bytes / MiB).toFixed(1))} MiB`;
  return bytes >= KiB ? `${Number((bytes / KiB).toFixed(1))} KiB` : `${bytes} bytes`;
}
