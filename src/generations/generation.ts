import type { Sidecar } from '../actors/sidecar.js';
import type { HookPoint, HookPoints } from '../contract/hook-point.js';
import { byCodeUnit } from '../protocol/collections.js';
import { PillionError } from '../protocol/errors.js';
import { suggest } from '../protocol/suggest.js';
import type { Route, Step } from '../streams/chain.js';
import type { HostProvider } from '../streams/host-provider.js';
import type { ObserverQueue } from '../streams/observer-queue.js';
import type { Itinerary } from './admission.js';
import { ContributionTable, type HostedKind } from './contributions.js';
import type { Member } from './member.js';
import { ModelCatalog } from './models.js';

export interface GenerationParts {
  readonly hooks: HookPoints;
  readonly hostedKinds: readonly HostedKind[];
  readonly providers: Readonly<Record<string, HostProvider>>;
  observerQueue(sidecar: Sidecar): ObserverQueue;
}

/** Whom an invoke of some kind may use besides its contributor, and at which hook points. */
interface Passage extends Itinerary {
  readonly heard: readonly string[];
}

type Serving = Member & { readonly sidecar: Sidecar };

/** One consistent set of sidecars, with all that is needed to route a call through them. It never changes. */
export class Generation {
  readonly sidecars: readonly Sidecar[];
  /** The same, each before all that it depends on. */
  readonly dependentsFirst: readonly Sidecar[];
  readonly models: ModelCatalog;
  /** Why contributions were left out. */
  readonly diagnostics: readonly PillionError[];
  /** By kind, in the host's order of kinds. */
  readonly tables: ReadonlyMap<string, ContributionTable>;
  readonly #passages = new Map<string, Passage>();
  readonly #ranks: ReadonlyMap<Sidecar, number>;
  readonly #hooks: HookPoints;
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
    this.#ranks = new Map(serving.map(({ sidecar, rank }) => [sidecar, rank]));
    this.#hooks = parts.hooks;
    this.models = new ModelCatalog(this.sidecars, parts.providers);
    this.#routes = new Map(
      Object.entries(parts.hooks).map(([name, point]) => [name, routeOf(name, point, serving, parts)]),
    );
    this.tables = new Map(
      parts.hostedKinds.map((kind) => [kind.name, new ContributionTable(kind, this.sidecars)]),
    );
    this.diagnostics = [...this.sidecars.map(({ offer }) => offer), ...this.tables.values()].flatMap(
      (source) => source?.diagnostics ?? [],
    );
  }

  contributions(kind: string): ContributionTable {
    const table = this.tables.get(kind);
    if (table) return table;
    throw new PillionError('UNKNOWN_KIND', {
      message: `This host has no kind of contribution "${kind}". ${suggest(String(kind), [...this.tables.keys(), 'models'])}`,
      hint: "Use a name from the host's `kinds` option. Models are listed under 'models', and called with stream().",
    });
  }

  passage(name: string): Passage {
    const known = this.#passages.get(name);
    if (known) return known;
    const { kind, options } = this.contributions(name).hosted;
    const routes = (kind.passes?.(options, this.#hooks) ?? [])
      .flatMap((point) => this.#routes.get(point) ?? [])
      .filter(({ sidecars }) => sidecars.length > 0);
    const passage = {
      heard: routes.map((route) => route.name),
      steps: routes.flatMap(({ steps }) => steps),
      sidecars: routes.flatMap(({ sidecars }) => sidecars),
    };
    this.#passages.set(name, passage);
    return passage;
  }

  /** Higher than that of all that it depends on. */
  rankOf(sidecar: Sidecar): number {
    return this.#ranks.get(sidecar) ?? 0;
  }

  /** A hook point's route with nobody on it but the owner of a contribution's slot. */
  ownerRoute(name: string, owner: Sidecar | undefined, slot: string): Route {
    const { point } = this.route(name);
    const sidecars = owner ? [owner] : [];
    return { name, point, steps: ownerSteps(name, point, slot, sidecars), observers: [], sidecars };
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
      sidecar.subscriptions
        .filter((subscription) => subscription.name === name)
        .map((subscription) => ({
          id: subscription.handler === undefined ? id : '',
          priority: entry.priority ?? subscription.priority,
          step: {
            sidecar,
            what,
            phase: 'chain',
            subscription,
            required: required || !!subscription.required,
            timeoutMs: subscription.timeoutMs ?? point.timeoutMs,
          } satisfies Step,
        })),
    )
    .sort((a, b) => a.priority - b.priority || byCodeUnit(a.id, b.id))
    .map(({ step }): Step => step);

  const owners = ownerSteps(
    name,
    point,
    point.slot,
    members.map(({ sidecar }) => sidecar),
  );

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

function ownerSteps(
  name: string,
  point: HookPoint,
  slot: string | undefined,
  sidecars: readonly Sidecar[],
): Step[] {
  return sidecars.flatMap((sidecar): Step[] => {
    const claim = sidecar.spec.extension.slots.find((it) => it.name === slot);
    const timeoutMs = claim?.timeoutMs ?? point.timeoutMs;
    return claim ? [{ sidecar, what: `"${name}"`, phase: 'slot', required: true, timeoutMs }] : [];
  });
}
