import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkOptionNames } from '../base/option-names.js';

export interface ServiceMethod<
  Params extends StandardSchemaV1 = StandardSchemaV1,
  Result extends StandardSchemaV1 = StandardSchemaV1,
> {
  readonly params: Params;
  readonly result: Result;
  /**
   * A method that changes nothing is answered at once, even for a sidecar that is only staged.
   * Any other waits for that sidecar's cutover, and fails if it is rolled back.
   */
  readonly readOnly?: boolean;
  /** In place of the service's. With `null`, any extension may call it. */
  readonly capability?: string | null;
}

/** Something that extensions may ask of their host. The host implements it; the SDK calls it. */
export interface Service<Methods extends ServiceMethods = ServiceMethods> {
  /** The namespace of its methods. */
  readonly name: string;
  /** What an extension's manifest must list in `runtime.capabilities` to call it. */
  readonly capability: string;
  readonly methods: Methods;
}

export type ServiceMethods = Readonly<Record<string, ServiceMethod>>;

/** What a caller needs for this method of a service, if anything. */
export function capabilityFor(service: Service, { capability = service.capability }: ServiceMethod) {
  return capability ?? undefined;
}

export function capabilitiesOf(service: Service): string[] {
  return Object.values(service.methods).flatMap((method) => capabilityFor(service, method) ?? []);
}

/** A service as an extension calls it. */
export type ServiceClient<S extends Service> = {
  readonly [M in keyof S['methods']]: (
    params: StandardSchemaV1.InferInput<S['methods'][M]['params']>,
  ) => Promise<StandardSchemaV1.InferOutput<S['methods'][M]['result']>>;
};

/**
 * Declares a service. Its capability is its name, unless another is given.
 *
 * @example
 * const notes = defineService({
 *   name: 'notes',
 *   methods: { count: { params: z.object({ tag: z.string() }), result: z.number(), readOnly: true } },
 * });
 */
export function defineService<Methods extends ServiceMethods>(options: {
  readonly name: string;
  readonly capability?: string;
  readonly methods: Methods;
}): Service<Methods> {
  checkOptionNames('defineService', options, ['name', 'capability', 'methods']);
  for (const [name, method] of Object.entries<ServiceMethod>(options.methods ?? {}))
    checkOptionNames(`defineService: methods.${name}`, method, [
      'params',
      'result',
      'readOnly',
      'capability',
    ]);
  return { ...options, capability: options.capability ?? options.name };
}
