import type { Chunk, ModelDescriptor, ModelRequest } from './schemas/provider.js';

/** A model of the host's own. It has the shape of one in `serve`, and streams through the same call. */
export interface HostProvider extends Omit<ModelDescriptor, 'ref'> {
  readonly stream: (request: ModelRequest, context: HostProviderContext) => AsyncIterable<Chunk>;
}

export interface HostProviderContext {
  /** Aborts when the stream is cancelled. */
  readonly signal: AbortSignal;
  readonly scope?: string;
  readonly meta?: unknown;
  readonly model?: string;
  readonly effort?: string;
}
