import { givenSecrets } from '../actors/process/learned-secrets.js';
import { refreshUsage } from '../actors/process/meter.js';
import { sensitiveValues } from '../actors/process/sensitive-config.js';
import { MiB } from '../base/limits.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { createMildRedactor, createRedactor } from '../base/redact.js';
import type { ExtensionEntry } from '../generations/member.js';
import type { HostOptions } from './options.js';
import type { Wiring } from './wiring.js';

/** A registered symbol, so that the inspector finds it on a host from another copy of this package too. */
export const introspection = Symbol.for('pillion.introspection');

/** What the inspector and the model tests see of a host, beyond its public API. */
export function createIntrospection(wiring: Wiring) {
  const { hostId, roster, holds } = wiring;
  return {
    hostId,
    /** The host, the reload machine, whose children the sidecars are, and the contributions that start and stop. */
    machines: wiring.calls.machines,

    serviceActors: () => wiring.services.flatMap(({ actors = [] }) => actors),

    /** What a `sidecar.state` event would say now, for every sidecar that is listed or still running. */
    sidecars() {
      const listed = [...holds.live.keys()].flatMap(({ sidecars }) => sidecars);
      return [...new Set([...listed, ...roster.sidecars.values()])].map((sidecar) => ({
        extension: sidecar.id,
        key: sidecar.key,
        phase: sidecar.phase,
        ...sidecar.status(),
      }));
    },

    /** A sidecar that is listed or still running. */
    sidecar: (key: string) =>
      roster.sidecars.get(key) ?? holds.active?.sidecars.find((sidecar) => sidecar.key === key),

    /** Of every sidecar that has a process, staged and replaced ones too. */
    usage() {
      refreshUsage();
      return [...roster.sidecars.values()].flatMap(({ key, id: extension, instance, spec }) => {
        const usage = instance?.meter.usage;
        const { memoryMb } = spec.limits;
        return usage
          ? [{ key, extension, ...usage, ...(memoryMb && { memoryLimitBytes: memoryMb * MiB }) }]
          : [];
      });
    },

    /** What the host runs and was given. An entry of the catalog's is there once it has been read. */
    setup() {
      const entries = [...roster.entries, ...roster.members.map(({ entry }) => entry)];
      return {
        entries: [...new Map(entries.map((entry) => [entry.path, entry])).values()],
        /** What manifests mark in an entry's config. It is not known while none of them has been read. */
        sensitiveIn: ({ path, config }: ExtensionEntry) => {
          const read = roster.members.flatMap(
            ({ entry, revision }) => (entry.path === path && revision) || [],
          );
          return read.length > 0
            ? read.map(({ descriptor }) => sensitiveValues(descriptor, config))
            : undefined;
        },
        options: wiring.settings.dialectOptions as HostOptions,
        workspaceRoot: wiring.settings.workspaceRoot,
      };
    },

    /** The active and the draining generations, oldest first. */
    generations: () =>
      [...holds.live.keys()].map(({ number, sidecars }) => ({
        number,
        sidecars: sidecars.map(({ key }) => key),
      })),

    /** What a live generation has in force, by kind. */
    contributions(generation: number) {
      const tables = [...holds.live.keys()].find(({ number }) => number === generation)?.tables ?? [];
      return [...tables].flatMap(([kind, { entries }]) => entries.map(({ listed }) => ({ kind, listed })));
    },

    isHeard: (point: string) => wiring.calls.activeGeneration().route(point).sidecars.length > 0,

    holds: () => [...holds.live.values()].flatMap((its) => [...its]),

    /** The clock that a stream's `progress` goes by. */
    now: () => wiring.settings.clock.now(),

    /** The surfaces and open questions of all scopes, as the events that showed them. */
    surfaces: wiring.surfaces,

    /** Knows the secrets in the host's environment, and those that the sidecars that there are now have or come by. */
    createRedactor: () => redactorOf([...roster.sidecars.values()], createRedactor),

    /** The same for what extensions show, where a link must keep its id. */
    createMildRedactor: () => redactorOf([...roster.sidecars.values()], createMildRedactor),

    backlogs: () => wiring.calls.deliveries.backlogs(),

    /** Lets an observer follow each call and its parts. */
    spans: wiring.calls.spans,

    /** What breakpoints and injected faults work with, beside the taps of `machines`. */
    controls: {
      clock: wiring.settings.clock,
      points: () => Object.keys(wiring.settings.hooks),
      extensions: () => roster.members.map(({ id, sidecar }) => ({ id, sidecar })),
      sidecars: () => [...roster.sidecars.values()],
      isStopping: () => wiring.life.isStopping,
      reviewContributions: () => wiring.calls.lifecycles.review(),
    },
  };
}

export type Introspection = ReturnType<typeof createIntrospection>;

function redactorOf(sidecars: readonly Sidecar[], create: typeof createRedactor): (text: string) => string {
  const given = [process.env, sidecars.map(({ spec }) => givenSecrets(spec))];
  let known: ReadonlySet<string>[] = [];
  let redact = create(given);
  return (text) => {
    if (sidecars.some(({ secrets }, index) => secrets.known !== known[index])) {
      known = sidecars.map(({ secrets }) => secrets.known);
      redact = create(given, known);
    }
    return redact(text);
  };
}
