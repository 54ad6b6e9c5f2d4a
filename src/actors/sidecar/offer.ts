import { isDeepStrictEqual } from 'node:util';
import { freeze } from 'immer';
import { catchError, EMPTY, from, map, switchMap, type Observable } from 'rxjs';
import type { Sidecar, SidecarSpec } from './sidecar.js';
import { lazy } from '../../base/transient.js';
import {
  checkDescriptor,
  checkDescriptorFields,
  compileInputChecks,
  type CheckedDescriptor,
} from '../../manifest/contribution-check.js';
import type { JsonSchemaCheck } from '../../manifest/json-schema.js';
import type { DeclaredContributions } from '../../ports/descriptor.js';
import type { Contribution, Kind, Kinds } from '../../contract/kind.js';
import type { Offer } from '../../ports/peer.js';
import { PillionError, toPillionError, type ErrorCode } from '../../base/errors.js';
import type { Announcement } from '../../contract/schemas/contributions.js';
import { nearest, suggest } from '../../base/suggest.js';
import { Diagnostics } from './diagnostics.js';
import { mismatchesOf, type HostContract } from './mismatches.js';

/** A contribution that has passed its manifest and its kind. Whether it gets its name is each generation's to say. */
export interface Accepted extends Pick<CheckedDescriptor, 'inputChecks'> {
  readonly kind: string;
  readonly announcement?: Announcement;
  /** Frozen: every `list` gives this very object. */
  readonly listed: Contribution;
  /** Only from a kept offer: fills `inputChecks`, and returns nothing once it has. Most sleepers are never called. */
  compileChecks?(): Promise<void> | undefined;
}

export interface AcceptedOffer {
  /** As the peer gave it. */
  readonly announced: Offer;
  readonly contributions: readonly Accepted[];
  /** Why the others were left out. */
  readonly diagnostics: readonly PillionError[];
}

/** A sidecar, or what stands in for one whose offer was kept. */
type Offerer = Pick<Sidecar, 'id' | 'offer' | 'clean' | 'warn'> & {
  readonly spec: Pick<SidecarSpec, 'extension' | 'required'>;
  /** All of its JSON Schemas have compiled before. */
  readonly hasProvenSchemas?: boolean;
};

type Contract = Omit<HostContract, 'capabilities'>;

/** Of a kind with an overlap rule or a lifecycle. At a cutover, their cost grows with the square of their number. */
const MOST_COSTLY = 2_000;

/** What an offer leaves out is as the greeting has it. */
export function completed(offer: Offer | undefined, { greeting }: Sidecar): Offer {
  const { intercepts = greeting?.intercepts, observes = greeting?.observes } = offer ?? {};
  return { contributions: [], ...offer, intercepts: intercepts?.toSorted(), observes: observes?.toSorted() };
}

/** Whether they are the same as JSON. One that was kept has lost its undefined fields. */
export function isSameJson(one: unknown, other: unknown): boolean {
  const asJson = (it: unknown): unknown => JSON.parse(JSON.stringify([it]));
  return isDeepStrictEqual(one, other) || isDeepStrictEqual(asJson(one), asJson(other));
}

/** Gives a running sidecar the later offers of its peer, and speaks after each. One that is refused changes nothing. */
export function followOffers(sidecar: Sidecar, contract: Contract): Observable<void> {
  const refused = (thrown: unknown) => {
    const doing = `"${sidecar.id}" has changed what it offers`;
    const hint = 'Its earlier offer stays in force.';
    sidecar.warn(toPillionError(thrown, 'INVALID_CONTRIBUTION', { extension: sidecar.id, doing, hint }));
    return EMPTY;
  };
  const accepted = (offer: Offer) =>
    isSameJson(offer, sidecar.offer?.announced)
      ? EMPTY
      : from(acceptOffer(sidecar, offer, contract)).pipe(catchError(refused));
  return (sidecar.instance?.offer$ ?? EMPTY).pipe(
    switchMap((offer) => accepted(completed(offer, sidecar))),
    map((offer) => void (sidecar.offer = offer)),
    catchError(refused),
  );
}

/** Throws for the first contribution that is refused, unless the extension can do without it. */
export async function acceptOffer(
  sidecar: Offerer,
  announced: Offer,
  { hooks, kinds }: Contract,
  signal?: AbortSignal,
): Promise<AcceptedOffer> {
  const { extension, required } = sidecar.spec;
  const { contributes = [] } = extension;
  const contributions: Accepted[] = [];
  // The plan could not judge the hook points that only the process names.
  const subscriptions = (announced.subscriptions ?? []).filter(
    ({ name }) => !extension.subscriptions.some((it) => it.name === name),
  );
  const mismatches = mismatchesOf(
    { ...extension, subscriptions, slots: [], capabilities: [], contributes: [] },
    { hooks, kinds, capabilities: new Set() },
  );
  if (required && mismatches[0]) throw mismatches[0];
  checkCounts(sidecar, announced, kinds);
  const diagnostics = new Diagnostics();
  for (const mismatch of mismatches) diagnostics.add(sidecar.id, () => mismatch);
  const seen = new Set<string>();
  const keyOf = (kind: string, id: string) => JSON.stringify([kind, id]);
  const earlier = new Map(sidecar.offer?.contributions.map((it) => [keyOf(it.kind, it.listed.id), it]));
  for (const announcement of announced.contributions) {
    signal?.throwIfAborted();
    // A call names only kind and id, so it would reach the first one's handlers, even if that one is refused.
    const key = keyOf(announcement.kind, announcement.id);
    if (seen.has(key)) {
      diagnostics.add(sidecar.id, () => repeated(sidecar, announcement));
      continue;
    }
    seen.add(key);
    // One that is unchanged stays the same object, so that whatever it has running is not started again.
    const kept = earlier.get(key);
    if (kept && isSameJson(kept.announcement, announcement)) {
      contributions.push(kept);
      continue;
    }
    const kind = Object.hasOwn(kinds, announcement.kind) ? kinds[announcement.kind] : undefined;
    const declared = contributes.find(({ name }) => name === announcement.kind);
    const outcome = !covers(declared, announcement.id)
      ? undeclared(sidecar, announcement, declared)
      : kind
        ? await accept(sidecar, announcement, kind, declared)
        : unknownKind(sidecar, announcement, kinds);
    if (!(outcome instanceof PillionError)) contributions.push({ ...outcome, announcement });
    // As with a hook point that the host lacks, the plan has decided whether the extension may run without.
    else if (declared?.optional || outcome.code === 'UNKNOWN_KIND')
      diagnostics.add(sidecar.id, () => outcome);
    else throw outcome;
  }
  return { announced, contributions, diagnostics: diagnostics.list };
}

function checkCounts({ id: extension }: Offerer, { contributions }: Offer, kinds: Kinds): void {
  for (const [name, { conflicts, lifecycle }] of Object.entries(kinds)) {
    const count =
      conflicts?.overlap || lifecycle ? contributions.filter(({ kind }) => kind === name).length : 0;
    if (count <= MOST_COSTLY) continue;
    throw new PillionError('LIMIT_EXCEEDED', {
      extension,
      message: `"${extension}" contributes ${count} to ${name}, and the limit is ${MOST_COSTLY}.`,
      hint: 'Let one contribution do the work of many.',
    });
  }
}

function covers(declared: DeclaredContributions | undefined, id: string): boolean {
  return declared !== undefined && (declared.ids === 'any' || declared.ids.includes(id));
}

async function accept(
  sidecar: Offerer,
  { kind: kindName, id, descriptor: written, operations }: Announcement,
  kind: Kind,
  { descriptors, ...inputRules }: Partial<DeclaredContributions> = {},
): Promise<Accepted | PillionError> {
  const declared = descriptors?.[id] ?? {};
  const root = `${kindName}["${id}"]`;
  const invalid = (problem: string, hint = 'Correct that field where the extension registers it.') =>
    refusal(sidecar, 'INVALID_CONTRIBUTION', `has an invalid contribution: ${problem}`, hint, kindName, id);

  const contradicted = Object.keys(declared).find(
    (field) => written[field] !== undefined && !isDeepStrictEqual(written[field], declared[field]),
  );
  if (contradicted !== undefined) {
    return invalid(
      `${root}.${contradicted}: is not what its manifest declares`,
      `Give the field in one place only: the code, or ${sidecar.spec.extension.manifestPath}.`,
    );
  }
  const known = Object.keys(kind.operations);
  const strange = operations.find((name) => !known.includes(name));
  if (strange !== undefined)
    return invalid(`${root}.${strange}: is no operation of its kind. ${suggest(strange, known)}`);
  const missing = known.find((name) => !kind.operations[name]?.optional && !operations.includes(name));
  if (missing !== undefined) return invalid(`${root}.${missing}: must be a function`);

  const check = sidecar.hasProvenSchemas ? checkDescriptorFields : checkDescriptor;
  const checked = await check(kind, id, { ...written, ...declared }, root, inputRules);
  if (checked.problem !== undefined) return invalid(checked.problem);
  const { descriptor, inputChecks } = checked.value;
  for (const warning of [...inputChecks.values()].flatMap(({ warnings }) => warnings)) {
    const hint = 'Correct its JSON Schema. The fields of an object go under "properties".';
    const flaw = `has a schema with a flaw: ${root}: ${warning}`;
    sidecar.warn(refusal(sidecar, 'INVALID_CONTRIBUTION', flaw, hint, kindName, id));
  }
  const listed = freeze({ ...descriptor, id, extension: sidecar.id, operations }, true);
  const later =
    sidecar.hasProvenSchemas &&
    checksOnFirstUse(() => compileInputChecks(kind, descriptor, root, inputRules), invalid);
  return { kind: kindName, listed, inputChecks, ...later };
}

function checksOnFirstUse(
  compile: () => ReturnType<typeof compileInputChecks>,
  invalid: (problem: string) => PillionError,
): Pick<Accepted, 'inputChecks' | 'compileChecks'> {
  const inputChecks = new Map<string, JsonSchemaCheck>();
  let isCompiled = false;
  const fill = lazy(async () => {
    const compiled = await compile();
    if (compiled.problem !== undefined) throw invalid(compiled.problem);
    for (const [operation, check] of compiled.value.inputChecks) inputChecks.set(operation, check);
    isCompiled = true;
  });
  return { inputChecks, compileChecks: () => (isCompiled ? undefined : fill()) };
}

function undeclared(sidecar: Offerer, { kind, id }: Announcement, declared?: DeclaredContributions) {
  const { manifestPath } = sidecar.spec.extension;
  const ids = declared && declared.ids !== 'any' ? declared.ids : [];
  const slip = nearest(id, ids);
  const line = `${JSON.stringify(kind)}: [${[...ids, id].map((it) => JSON.stringify(it)).join(', ')}]`;
  const what = `contributes "${id}" to ${kind}, which its manifest does not declare.${slip === undefined ? '' : ` It has "${slip}".`}`;
  const hint = declared?.descriptors
    ? `Add ${JSON.stringify(id)}: {} to contributes.${kind} in ${manifestPath}.`
    : `Add "contributes": { ${line} } to ${manifestPath}.`;
  return refusal(sidecar, 'UNDECLARED_CONTRIBUTION', what, hint, kind, id);
}

function repeated(sidecar: Offerer, { kind, id }: Announcement) {
  const what = `contributes "${id}" to ${kind} twice, and the second is left out.`;
  return refusal(sidecar, 'CONTRIBUTION_CONFLICT', what, 'Give each its own id.', kind, id);
}

function unknownKind(sidecar: Offerer, { kind, id }: Announcement, kinds: Kinds) {
  const what = `contributes "${id}" to ${kind}, and this host has no such kind. ${suggest(kind, Object.keys(kinds))}`;
  return refusal(sidecar, 'UNKNOWN_KIND', what, "Nothing is needed if the kind is another host's.", kind, id);
}

function refusal(sidecar: Offerer, code: ErrorCode, what: string, hint: string, kind: string, id: string) {
  return new PillionError(code, {
    extension: sidecar.id,
    message: sidecar.clean(`"${sidecar.id}" ${what}`),
    hint: sidecar.clean(hint),
    details: { kind: sidecar.clean(kind), id: sidecar.clean(id) },
  });
}
