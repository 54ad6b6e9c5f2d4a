import type { ParamsOf } from './methods.js';
import type { Chunk } from '../../contract/schemas/provider.js';

// Nearly all of a stream is bare text, and its schema costs more than parsing it. What passes here passes there.

/** Text or reasoning, and nothing else. */
export function isBareText(chunk: unknown): chunk is Chunk & { text: string } {
  const { type, text } = (chunk ?? {}) as Chunk;
  if ((type !== 'text' && type !== 'reasoning') || typeof text !== 'string') return false;
  for (const key in chunk as object) if (key !== 'type' && key !== 'text') return false;
  return true;
}

/** The params of such a chunk, for a stream whose id is known to be good. */
export function carriesBareText(params: object): params is ParamsOf<'extension/provider/stream/chunk'> {
  const { seq, chunk } = params as { seq?: unknown; chunk?: unknown };
  if (!Number.isSafeInteger(seq) || (seq as number) < 1 || !isBareText(chunk)) return false;
  for (const key in params) if (key !== 'streamId' && key !== 'seq' && key !== 'chunk') return false;
  return true;
}
