import { Puppet, type PuppetOptions } from '../host/puppet.js';

export const ECHO = 'plugin/model/fake/echo';
export const empty = { messages: [] };

/** A puppet that offers `ECHO`, and whose streams the test writes. */
export class ModelPuppet extends Puppet {
  constructor({ runtime, hello, ...options }: PuppetOptions = {}) {
    super('model', {
      runtime: { capabilities: ['providers'], ...runtime },
      hello: { providers: [{ ref: ECHO }], ...hello },
      ...options,
    });
  }

  /** The `index`th stream that the host opens. A chunk's text is its number unless one is given. */
  async opened(index = 0) {
    const { id, params } = await this.got('extension/provider/stream/open', index);
    const { streamId } = params;
    const tell = (what: string, more: object) =>
      this.send({ method: `extension/provider/stream/${what}`, params: { streamId, ...more } });
    return {
      id,
      params,
      chunk: (seq: number, chunk: object = { type: 'text', text: String(seq) }) =>
        tell('chunk', { seq, chunk }),
      end: (lastSeq: number, more = {}) => tell('end', { lastSeq, ...more }),
      cancelled: () =>
        this.got((frame) => frame.method?.endsWith('/cancel') && frame.params.streamId === streamId),
    };
  }
}

/** The texts that a stream yields, and the error that ends it, if one does. */
export async function outcomeOf(stream: AsyncIterable<{ text?: string }>) {
  const texts: unknown[] = [];
  try {
    for await (const { text } of stream) texts.push(text);
    return { texts };
  } catch (error) {
    return { texts, error };
  }
}
