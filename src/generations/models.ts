import { slotFor } from '../actors/sidecar/mismatches.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { PillionError } from '../base/errors.js';
import type { ModelDescriptor } from '../contract/schemas/provider.js';
import { suggest } from '../base/suggest.js';
import type { HostProvider } from '../contract/host-provider.js';

/** A model that a host can stream from. `extension` serves it, or else the host itself. */
export interface ListedModel extends ModelDescriptor {
  readonly extension?: string;
}

export type ModelSource = { readonly ref: string; readonly model: ModelDescriptor } & (
  | { readonly sidecar: Sidecar; readonly provider?: undefined }
  | { readonly sidecar?: undefined; readonly provider: HostProvider }
);

type HostProviders = Readonly<Record<string, HostProvider>>;

/** The owner of `provider:<ref>` serves that ref with its model of the same name, under its own prefix or not. */
function overrideOf({ id }: ExtensionDescriptor, models: readonly ModelDescriptor[], ref: string) {
  return models.find((model) => model.ref === ref || model.ref === `plugin/${id}/${ref}`);
}

/** The models of one generation. A sidecar's are read when asked for, as its catalog may come after its handshake. */
export class ModelCatalog {
  constructor(
    private readonly sidecars: readonly Sidecar[],
    private readonly providers: HostProviders,
  ) {}

  list(): ListedModel[] {
    return [...this.#sources().values()]
      .filter(({ sidecar }) => !sidecar?.stopReason)
      .map(({ ref, model, sidecar }) => ({ ...model, ref, ...(sidecar && { extension: sidecar.id }) }));
  }

  /** The model with this ref, or else the first whose ref goes on from it after a slash. Never any other. */
  find(selection: string): ModelSource {
    const sources = this.#sources();
    const found =
      sources.get(selection) ?? [...sources.values()].find(({ ref }) => ref.startsWith(`${selection}/`));
    if (found && (found.ref === selection || !/^plugin(?:\/[^/]*)?$/.test(selection))) return found;
    throw new PillionError('UNKNOWN_MODEL', {
      message: `There is no model "${selection}". ${suggest(String(selection), sources.keys())}`,
      hint: "list('models') has those on offer. If its extension is missing there, snapshot() says why.",
    });
  }

  #sources(): Map<string, ModelSource> {
    const sources = new Map<string, ModelSource>();
    for (const [ref, provider] of Object.entries(this.providers)) {
      const { stream: _, ...fields } = provider;
      sources.set(ref, { ref, model: { ...fields, ref }, provider });
    }
    for (const sidecar of this.sidecars) {
      for (const model of sidecar.models())
        if (!sources.has(model.ref)) sources.set(model.ref, { ref: model.ref, model, sidecar });
    }
    for (const sidecar of this.sidecars) {
      for (const { name } of sidecar.spec.extension.slots) {
        const ref = name.slice(slotFor('').length);
        const model =
          name === slotFor(ref) ? overrideOf(sidecar.spec.extension, sidecar.models(), ref) : undefined;
        if (model) sources.set(ref, { ref, model, sidecar });
      }
    }
    return sources;
  }
}
