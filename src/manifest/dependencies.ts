import { groupBy } from '../base/collections.js';
import { PillionError } from '../base/errors.js';
import { nearest } from '../base/suggest.js';
import { findCycles } from './cycles.js';
import type { ExtensionDescriptor, ProvidedCapability, Requirement } from '../ports/descriptor.js';
import { quote } from './manifest-error.js';
import { inRange, parseRange, parseVersion } from './versions.js';

export interface Need {
  /** The extension that provides what is needed. */
  readonly id: string;
  /** Only when everything required of that extension is optional. */
  readonly optional: boolean;
}

export interface Dependencies {
  /** For every extension. There is no cycle in it: the members of one need nothing. */
  readonly needs: ReadonlyMap<string, readonly Need[]>;
  /** An extension's own problem. One that only needs a troubled extension has no entry. */
  readonly problems: ReadonlyMap<string, PillionError>;
}

interface Offer {
  readonly by: ExtensionDescriptor;
  readonly capability: ProvidedCapability;
}

const OFFERS_SHOWN = 5;
/** Each search reads every key, so only the first few missing ones get one. */
const NEAREST_KEY_SEARCHES = 32;

export function capabilityKey({ namespace, kind, id }: ProvidedCapability): string {
  return `${namespace}/${kind}/${id}`;
}

/** Matches each requirement with its one provider. An extension without a runtime neither provides nor needs. */
export function resolveDependencies(extensions: readonly ExtensionDescriptor[]): Dependencies {
  const offers = new Offers(extensions);
  const needs = new Map<string, readonly Need[]>();
  const problems = new Map<string, PillionError>();

  for (const { id, runtime, requires } of extensions) {
    const providers = new Map<string, Need>();
    for (const requirement of runtime ? requires : []) {
      const matches = offers.matching(requirement);
      const provider = matches.length === 1 ? matches[0]?.by.id : undefined;
      if (provider !== undefined) {
        const optional = requirement.optional === true && providers.get(provider)?.optional !== false;
        providers.set(provider, { id: provider, optional });
      } else if (!problems.has(id)) {
        if (matches.length > 1) problems.set(id, ambiguous(id, requirement, matches));
        else if (!requirement.optional)
          problems.set(id, missing(id, requirement, offers.insteadOf(requirement)));
      }
    }
    needs.set(id, [...providers.values()]);
  }

  const graph = new Map([...needs].map(([id, needed]) => [id, needed.map((need) => need.id)]));
  for (const [id, path] of findCycles(graph)) {
    needs.set(id, []);
    problems.set(id, cycle(id, path));
  }
  return { needs, problems };
}

class Offers {
  readonly #byKey: ReadonlyMap<string, readonly Offer[]>;
  /** Many extensions ask for the same thing. */
  readonly #matches = new Map<string, readonly Offer[]>();
  #searchesLeft = NEAREST_KEY_SEARCHES;

  constructor(extensions: readonly ExtensionDescriptor[]) {
    const offers = extensions.flatMap((by) => by.provides.map((capability) => ({ by, capability })));
    this.#byKey = groupBy(offers, ({ capability }) => capabilityKey(capability));
  }

  matching(requirement: Requirement): readonly Offer[] {
    const key = capabilityKey(requirement);
    const question = JSON.stringify([key, wantedVersion(requirement), requirement.schemaHash]);
    const matches =
      this.#matches.get(question) ??
      (this.#byKey.get(key) ?? []).filter((offer) => shortfall(offer, requirement) === undefined);
    this.#matches.set(question, matches);
    return matches;
  }

  /** What there is, for a requirement that nothing matches. */
  insteadOf(requirement: Requirement): string {
    const key = capabilityKey(requirement);
    const offers = this.#byKey.get(key);
    if (offers)
      return listOffers(offers, (offer) => `"${offer.by.id}" ${shortfall(offer, requirement)}`, '; ');
    const similar = this.#searchesLeft-- > 0 ? nearest(key, this.#byKey.keys()) : undefined;
    if (similar === undefined) return 'no extension provides it';
    return `no extension provides it. The nearest is ${quote(similar)}, from "${this.#byKey.get(similar)?.[0]?.by.id}"`;
  }
}

/** Why an offer of the right key does not meet the requirement, if it does not. */
function shortfall({ by, capability }: Offer, requirement: Requirement): string | undefined {
  if (!by.runtime) return 'declares it and has no runtime';
  const wanted = wantedVersion(requirement);
  if (wanted !== undefined) {
    const version = parseVersion(capability.version ?? '');
    const range = parseRange(wanted);
    if (!version || !range || !inRange(version, range))
      return `provides version ${quote(capability.version ?? '')}`;
  }
  if (requirement.schemaHash && requirement.schemaHash !== capability.schemaHash) {
    const found = capability.schemaHash
      ? `the schema hash ${quote(capability.schemaHash)}`
      : 'no schema hash';
    return `provides it with ${found}`;
  }
  return undefined;
}

/** An exact version overrides a range, and is one. */
function wantedVersion({ version, versionRange }: Requirement): string | undefined {
  return version || versionRange || undefined;
}

function missing(id: string, requirement: Requirement, instead: string): PillionError {
  return new PillionError('DEPENDENCY_MISSING', {
    extension: id,
    message: `Extension "${id}" requires ${wordRequirement(requirement)}, but ${instead}.`,
    hint: 'Add or update the extension that provides it, correct the requirement, or mark it "optional".',
    details: { capability: capabilityKey(requirement), requirement },
  });
}

function ambiguous(id: string, requirement: Requirement, matches: readonly Offer[]): PillionError {
  const providers = listOffers(matches, ({ by }) => `"${by.id}"`, ', ');
  return new PillionError('DEPENDENCY_AMBIGUOUS', {
    extension: id,
    message: `Extension "${id}" requires ${wordRequirement(requirement)}, which several provide: ${providers}.`,
    hint: 'Remove all but one of them, or narrow the requirement by version or schemaHash.',
    details: {
      capability: capabilityKey(requirement),
      providers: matches.slice(0, OFFERS_SHOWN).map(({ by }) => by.id),
    },
  });
}

function cycle(id: string, path: readonly string[]): PillionError {
  const steps = path.at(-1) === id ? path : [...path, '…', id];
  return new PillionError('DEPENDENCY_CYCLE', {
    extension: id,
    message: `Extension "${id}" depends on itself: ${steps.join(' → ')}.`,
    hint: 'Remove one of these requirements. An optional one counts too, once something provides it.',
    details: { path },
  });
}

function wordRequirement(requirement: Requirement): string {
  const version = wantedVersion(requirement);
  return (
    quote(capabilityKey(requirement)) +
    (version === undefined ? '' : ` at version ${quote(version)}`) +
    (requirement.schemaHash ? ` with the schema hash ${quote(requirement.schemaHash)}` : '')
  );
}

function listOffers(offers: readonly Offer[], word: (offer: Offer) => string, separator: string): string {
  const more = offers.length - OFFERS_SHOWN;
  return [...offers.slice(0, OFFERS_SHOWN).map(word), ...(more > 0 ? [`and ${more} more`] : [])].join(
    separator,
  );
}
