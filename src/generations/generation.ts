import type { Sidecar } from '../actors/sidecar.js';
import type { HookPoint, HookPoints } from '../contract/hook-point.js';
import { PillionError } from '../protocol/errors.js';
import { suggest } from '../protocol/suggest.js';
import type { Route, Step } from '../streams/chain.js';
import type { HostProvider } from '../streams/host-provider.js';
import type { ObserverQueue } from '../streams/observer-queue.js';
import type { Member } from './member.js';
import { ModelCatalog } from './models.js';

export interface GenerationParts {
  readonly hooks: HookPoints;
  readonly providers: Readonly<Record<string, HostProvider>>;
  observerQueue(sidecar: Sidecar): ObserverQueue;
}

type Serving = Member & { readonly sidecar: Sidecar };

/** One consistent set of sidecars, with all that is needed to route a call through them. It never changes. */
export class Generation {
  readonly sidecars: readonly Sidecar[];
  /** The same, each before all that it depends on. */
  readonly dependentsFirst: readonly Sidecar[];
  readonly models: ModelCatalog;
  readonly #routes: ReadonlyMap<string, Route>;

  constructor(
    readonly number: number,
    members: readonly Member[],
    parts: GenerationParts,
  ) {
    const serving = members.filter(
      (member): member is Serving => member.sidecar?.standing$.value === 'active',
    );
    this.sidecars = serving.map(({ sidecar }) => sidecar);
    this.dependentsFirst = serving.toSorted((a, b) => b.rank - a.rank).map(({ sidecar }) => sidecar);
    this.models = new ModelCatalog(this.sidecars, parts.providers);
    this.#routes = new Map(
      Object.entries(parts.hooks).map(([name, point]) => [name, routeOf(name, point, serving, parts)]),
    );
  }

  route(name: string): Route {
    const route = this.#routes.get(name);
    if (route) return route;
    throw new PillionError('UNKNOWN_HOOK_POINT', {
      message: `This host has no hook point "${name}". ${suggest(String(name), this.#routes.keys())}`,
      hint: "Use a name from the host's `hooks` option, which defaults to the standard 17.",
    });
  }
}

function routeOf(name: string, point: HookPoint, members: readonly Serving[], parts: GenerationParts): Route {
  const what = `"${name}"`;
  const subscribers = members
    .flatMap(({ id, entry, required, sidecar }) =>
      sidecar.spec.extension.subscriptions
        .filter((subscription) => subscription.name === name)
        .map((subscription) => ({
          id,
          priority: entry.priority ?? subscription.priority,
          step: {
            sidecar,
            what,
            phase: 'chain',
            required: required || !!subscription.required,
            timeoutMs: subscription.timeoutMs ?? point.timeoutMs,
          } satisfies Step,
        })),
    )
    // By code unit, so that the order is the same in every locale.
    .sort((a, b) => a.priority - b.priority || Number(a.id > b.id) - Number(a.id < b.id))
    .map(({ step }): Step => step);

  const owners = members.flatMap(({ sidecar }): Step[] => {
    const claim = sidecar.spec.extension.slots.find((slot) => slot.name === point.slot);
    return claim
      ? [{ sidecar, what, phase: 'slot', required: true, timeoutMs: claim.timeoutMs ?? point.timeoutMs }]
      : [];
  });

  const concerned = new Map(
    [...owners, ...subscribers].map(({ sidecar, timeoutMs }) => [sidecar, timeoutMs]),
  );
  return {
    name,
    point,
    steps: point.decisions.length === 0 ? [] : [...(point.chain ? subscribers : []), ...owners],
    observers: [...concerned].map(([sidecar, timeoutMs]) => ({
      queue: parts.observerQueue(sidecar),
      timeoutMs,
    })),
    sidecars: [...concerned.keys()],
  };
}
