import { within } from '../../base/clock.js';
import type { ModelsFacet, StreamHandle, StreamRequest, StreamSink } from '../../ports/peer.js';
import { PillionError } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import type { ModelDescriptor } from '../../contract/schemas/provider.js';
import type { Work } from '../../ports/work.js';
import type { NativeChannel } from './native-channel.js';
import { mayOffer, type Introduction } from './handshake.js';
import type { Streams } from './streams.js';

/** A start waits only briefly for a catalog. One that comes within the longer time is still taken. */
const CATALOG_WAIT_MS = 250;
const CATALOG_TIMEOUT_MS = 10_000;

/** The models that a sidecar offers. */
export class NativeModels implements ModelsFacet {
  catalog: readonly ModelDescriptor[] = [];
  #mayHaveMore = false;

  constructor(
    private readonly channel: NativeChannel,
    private readonly streams: Streams,
  ) {}

  learn({ providers = [], pillion }: Introduction): void {
    this.catalog = this.#cleaned(providers);
    // A sidecar that knows Pillion lists all of its models in the handshake.
    this.#mayHaveMore = this.catalog.length > 0 && !pillion;
  }

  async loadModels(): Promise<void> {
    if (this.#mayHaveMore) await within(CATALOG_WAIT_MS, this.#fetchCatalog(), this.channel.link.clock);
  }

  openStream(request: StreamRequest, sink: StreamSink, work: Work): StreamHandle {
    return this.streams.openModel(request, sink, work);
  }

  async #fetchCatalog(): Promise<void> {
    const { channel } = this;
    const method = 'extension/provider/catalog';
    const hint = 'The models of its handshake are used.';
    const listing = channel.callWithin(CATALOG_TIMEOUT_MS, method, {}, 'the model catalog', hint);
    try {
      const { providers } = await listing;
      const listed = this.#cleaned(providers.filter(({ ref }) => mayOffer(channel.link, ref)));
      this.catalog = [...new Map([...this.catalog, ...listed].map((model) => [model.ref, model])).values()];
    } catch (error) {
      if (!channel.closed.aborted) channel.link.warn(error as PillionError);
    }
  }

  /** Only a display name can be cleaned. A ref or an effort must come back as it is, so escapes there cost the model its place. */
  #cleaned(models: readonly ModelDescriptor[]): ModelDescriptor[] {
    return models.flatMap(({ displayName, ...model }) => {
      const hasEscapes = (value: unknown) => typeof value === 'string' && plainText(value) !== value;
      const [field] = Object.entries(model).find(([, value]) => [value].flat().some(hasEscapes)) ?? [];
      if (field === undefined)
        return displayName ? { ...model, displayName: this.channel.link.show(displayName) } : model;
      const what = `its model "${model.ref}" is left out: "${field}" has control characters`;
      this.channel.link.warn(this.channel.violation(what, 'Describe a model in plain text.'));
      return [];
    });
  }
}
