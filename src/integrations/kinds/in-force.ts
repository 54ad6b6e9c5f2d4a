import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ContributionOf, Operation } from '../../contract/kind.js';
import { standardKinds, type StandardKinds } from '../../contract/standard-kinds.js';
import type { Invoked } from '../../calls/api.js';
import type { HostWith, MountCallOptions } from './host-with.js';

type Exclusive = 'memory' | 'contextEngines';

type Methods<Ops extends Readonly<Record<string, Operation>>> = {
  readonly [Name in keyof Ops]: (
    input: StandardSchemaV1.InferInput<Ops[Name]['input']>,
    options?: MountCallOptions,
  ) => Invoked<Ops[Name]>;
};

/** A contribution with a method for each operation of its kind. One that is not among its `operations` rejects. */
export type InForce<Name extends Exclusive> = ContributionOf<StandardKinds[Name]> &
  Methods<StandardKinds[Name]['operations']>;

/** The memory or the context engine that is in force, if any. Pass a pin to keep it for a whole turn. */
export function inForce<Name extends Exclusive>(
  host: HostWith<NoInfer<Name>>,
  kind: Name,
): InForce<Name> | undefined {
  const [listed] = host.list(kind);
  if (!listed) return undefined;
  const methods = Object.keys(standardKinds[kind].operations).map((operation) => [
    operation,
    (input: never, options?: MountCallOptions) =>
      host.invoke(kind, listed.id, input, { ...options, operation: operation as never }),
  ]);
  return { ...listed, ...Object.fromEntries(methods) };
}
