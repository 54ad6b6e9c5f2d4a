import type { ResourceAddress, ResourceResult } from '../../contract/kinds/resources.js';
import type { Registration } from '../contributions.js';
import type { Awaitable, Context } from '../types.js';
import { membersOf } from './members.js';
import { completing, type Completer } from './prompts.js';

export interface Resource {
  readonly name?: string;
  readonly label?: string;
  readonly description?: string;
  readonly mimeType?: string;
  /** In bytes. */
  readonly size?: number;
  /** Return its text, its bytes, or a whole `{ contents }`. Return nothing if there is nothing at that URI. */
  read(address: ResourceAddress, ctx: Context): Awaitable<string | Uint8Array | ResourceResult | null | void>;
  /** Yield anything at each change, until `ctx.signal` aborts. */
  subscribe?(address: ResourceAddress, ctx: Context): AsyncIterable<unknown>;
  /** For the variables of a template. */
  readonly complete?: Completer;
}

type Given = Partial<ResourceAddress> & Pick<ResourceAddress, 'variables'>;

const MEMBERS = [
  'name',
  'label',
  'description',
  'mimeType',
  'size',
  'read',
  'subscribe',
  'complete',
] as const;

export function registerResource(resource: Resource, id: string): Registration {
  const members = membersOf(resource, MEMBERS);
  const { mimeType, read, subscribe } = members;
  if (typeof read !== 'function') return members;
  return {
    ...members,
    ...completing(members),
    async read({ uri = id, variables }: Given, ctx: Context) {
      const content = await read({ uri, variables }, ctx);
      if (typeof content === 'string') return { contents: [{ uri, mimeType, text: content }] };
      if (!(content instanceof Uint8Array)) return content ?? null;
      return { contents: [{ uri, mimeType, blob: Buffer.from(content).toString('base64') }] };
    },
    ...(typeof subscribe === 'function' && {
      async *subscribe({ uri = id, variables }: Given, ctx: Context) {
        // oxlint-disable-next-line no-unused-vars -- only that there is an item counts
        for await (const _ of subscribe({ uri, variables }, ctx)) yield {};
      },
    }),
  };
}
