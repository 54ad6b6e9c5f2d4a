import type { HookPoints } from '../contract/hook-point.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { PillionError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import type { HostProvider } from '../contract/host-provider.js';
import { type HookRoute, ownerSteps, routeOf } from './route.js';
import type { Route } from '../actors/sidecar/gate.js';
import { ContributionTable, type HostedKind, type OwnContribution } from './contributions.js';
import type { Member } from './member.js';
import { ModelCatalog } from './models.js';

export interface GenerationParts {
  readonly hooks: HookPoints;
  readonly hostedKinds: readonly HostedKind[];
  /** The host's own. */
  readonly contributions: readonly OwnContribution[];
  readonly providers: Readonly<Record<string, HostProvider>>;
}

/** Whom an invoke of some kind may use besides its contributor, and at which hook points. */
interface KindHooks extends Route {
  readonly points: readonly string[];
}

type Serving = Member & { readonly sidecar: Sidecar };

/** One consistent set of sidecars, with all that is needed to route a call through them. It never changes. */
export class Generation {
  readonly sidecars: readonly Sidecar[];
  /** Those, and the guards that were still starting, each before all that it depends on. */
  readonly held: readonly Sidecar[];
  readonly models: ModelCatalog;
  /** Why contributions were left out. */
  readonly diagnostics: readonly PillionError[];
  /** By kind, in the host's order of kinds. */
  readonly tables: ReadonlyMap<string, ContributionTable>;
  readonly #members: readonly Member[];
  readonly #kindHooks = new Map<string, KindHooks>();
  readonly #ranks: ReadonlyMap<Sidecar, number>;
  readonly #routes = new Map<string, HookRoute>();

  constructor(
    readonly number: number,
    listed: readonly Member[],
    private readonly parts: GenerationParts,
  ) {
    const members = (this.#members = listed.map((member) => ({ ...member, offer: member.sidecar?.offer })));
    const serving = this.#members.filter(
      (member): member is Serving => member.sidecar?.role$.value === 'active',
    );
    this.sidecars = serving.map(({ sidecar }) => sidecar);
    this.#ranks = new Map(serving.map(({ sidecar, rank }) => [sidecar, rank]));
    this.models = new ModelCatalog(this.sidecars, parts.providers);
    const present = new Set(this.sidecars);
    for (const [name, point] of Object.entries(parts.hooks))
      this.#routes.set(name, routeOf(name, point, members, present, parts.hooks));
    for (const { starting } of this.#routes.values())
      for (const { sidecar } of starting) present.add(sidecar);
    this.held = members
      .toSorted((a, b) => b.rank - a.rank)
      .flatMap(({ sidecar }) => (sidecar && present.has(sidecar) ? [sidecar] : []));
    const tables = parts.hostedKinds.map(
      (it) => new ContributionTable(it, this.sidecars, parts.contributions),
    );
    this.tables = new Map(tables.map((table) => [table.hosted.name, table]));
    this.diagnostics = [...this.sidecars.map(({ offer }) => offer), ...tables].flatMap(
      (source) => source?.diagnostics ?? [],
    );
  }

  /** Whether none of its extensions is still starting. */
  get isComplete(): boolean {
    return !this.#members.some(({ sidecar }) => sidecar?.isJoining);
  }

  /** Whether one of its sidecars has changed its offer since. */
  get isOutdated(): boolean {
    return this.#members.some(
      ({ sidecar, offer }) => sidecar && this.#ranks.has(sidecar) && offer !== sidecar.offer,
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

  hooksOf(name: string): KindHooks {
    const known = this.#kindHooks.get(name);
    if (known) return known;
    const { kind, options } = this.contributions(name).hosted;
    const routes = (kind.passes?.(options, this.parts.hooks) ?? [])
      .flatMap((point) => this.#routes.get(point) ?? [])
      .filter(({ sidecars, absent }) => sidecars.length + absent.length > 0);
    const hooks = {
      points: routes.map((route) => route.name),
      steps: routes.flatMap(({ steps }) => steps),
      sidecars: routes.flatMap(({ sidecars }) => sidecars),
    };
    this.#kindHooks.set(name, hooks);
    return hooks;
  }

  /** Higher than that of all that it depends on. */
  rankOf(sidecar: Sidecar): number {
    return this.#ranks.get(sidecar) ?? 0;
  }

  /** A hook point's route with nobody on it but the owner of a contribution's slot. */
  ownerRoute(name: string, owner: Sidecar, slot: string): HookRoute {
    const route = this.route(name);
    const sidecars = [owner];
    const step = ownerSteps(name, route.point, sidecars).get(slot);
    const nobody = { starting: [], absent: [], owners: new Map(), observers: [] };
    return { ...route, ...nobody, steps: step ? [step] : [], sidecars };
  }

  route(name: string): HookRoute {
    const route = this.#routes.get(name);
    if (route?.starting.some(({ sidecar }) => !sidecar.isJoining)) {
      this.#routes.set(
        name,
        routeOf(name, route.point, this.#members, new Set(this.sidecars), this.parts.hooks),
      );
      return this.route(name);
    }
    if (route) return route;
    throw new PillionError('UNKNOWN_HOOK_POINT', {
      message: `This host has no hook point "${name}". ${suggest(String(name), this.#routes.keys())}`,
      hint: "Use a name from the host's `hooks` option, which defaults to the standard ones.",
    });
  }
}
