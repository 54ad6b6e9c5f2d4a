// What docs/reference/lifecycle.md promises of a reload, as plain data. It imports nothing of the runtime, and is told
// only what a test does, never what a machine made of it: a wrong chart cannot vouch for itself.

export interface Extension {
  readonly name: string;
  readonly required?: boolean;
  readonly needs?: readonly string[];
  readonly runtime?: Readonly<Record<string, unknown>>;
}

/** What is done to the files before a reload, and what the reload is asked for. */
export interface Request {
  readonly edit?: string;
  /** The edit leaves the manifest unreadable. */
  readonly breaks?: boolean;
  readonly force?: true | readonly string[];
}

export interface Process {
  readonly key: string;
  readonly name: string;
  /** The keys of those that it cannot start without. */
  needs: string[];
  /** The revisions that it was planned from: its own, and those of all that it needs. */
  readonly basis: string;
  /** Without it, its reload is rolled back. */
  readonly critical: boolean;
  state: 'waiting' | 'starting' | 'slow' | 'up' | 'gone';
  /** Of its files, when it was launched. */
  revision?: number;
  heldBack: boolean;
  hasJoined: boolean;
  /** Why it is gone, if that was while it served. */
  fate?: 'crashed' | 'made way' | 'expired';
  /** It crashed or made way, and the reload that replaces it is under way. */
  awaitsSuccessor: boolean;
}

export interface Plan {
  /** The next generation's keys, dependencies first. */
  readonly members: string[];
  readonly start: string[];
  readonly vacate: string[];
}

export interface Expectation {
  /** Dependencies first. */
  readonly cast: readonly Extension[];
  /** A pin is taken on each generation that has a new process. */
  readonly pinned: boolean;
  readonly revisions: Record<string, number>;
  readonly processes: Record<string, Process>;
  readonly reports: { rolledBack: boolean; started: string[]; stopped: string[] }[];
  /** The keys that each pin holds. Released ones are null. */
  readonly pins: (string[] | null)[];
  /** The keys of the active generation, with those that are late or down. */
  members?: string[];
  phase: 'idle' | 'planning' | 'staging' | 'quiescing' | 'stopped';
  plan: Plan;
  request?: Request;
  queued?: Request;
  isBroken: boolean;
}

export function expectationOf(cast: readonly Extension[], pinned: boolean): Expectation {
  return {
    cast,
    pinned,
    revisions: Object.fromEntries(cast.map(({ name }) => [name, 1])),
    processes: {},
    reports: [],
    pins: [],
    phase: 'idle',
    plan: { members: [], start: [], vacate: [] },
    isBroken: false,
  };
}

export const processesOf = (it: Expectation, keys: readonly string[] = Object.keys(it.processes)) =>
  keys.map((key) => it.processes[key]!);
export const isServing = ({ state, hasJoined }: Process) => state === 'up' && hasJoined;
export const isRunning = ({ state }: Process) => state !== 'waiting' && state !== 'gone';
export const endedBetween = (before: Expectation, it: Expectation) =>
  processesOf(before).filter((process) => isRunning(process) && !isRunning(it.processes[process.key]!));
const isStaging = ({ phase }: Expectation) => phase === 'staging' || phase === 'quiescing';
const namesOf = (processes: Process[]) => processes.map(({ name }) => name).sort();

const needsOf = ({ cast }: Expectation, name: string) => cast.find((it) => it.name === name)!.needs ?? [];
const needsAmong = (it: Expectation, name: string, keys: string[]) =>
  processesOf(it, keys).filter((other) => needsOf(it, name).includes(other.name));
const basisOf = (it: Expectation, name: string): string =>
  [it.revisions[name], ...needsOf(it, name).map((need) => basisOf(it, need))].join();
export const isStale = (it: Expectation, { name, basis }: Process) => basis !== basisOf(it, name);

/** A thing that a test does, named by the chart's event that it brings about. */
export interface Act extends Request {
  readonly type: string;
  readonly key?: string;
  readonly pin?: number;
}

/** What holds after the act, and all that follows from it without time passing. */
export function after(before: Expectation, act: Act): Expectation {
  const it = structuredClone(before);
  const process = it.processes[act.key ?? '']!;
  switch (act.type) {
    case 'reload':
      if (act.edit) edit(it, act.edit, act.breaks);
      if (it.phase === 'idle') Object.assign(it, { phase: 'planning', request: act });
      else it.queued = act;
      break;
    case 'plan.made':
      plan(it);
      break;
    case 'plan.refused':
    case 'after startBudget':
      rollBack(it);
      break;
    case 'sidecar.up':
      process.state = 'up';
      break;
    case 'grace.expired':
      process.state = 'slow';
      break;
    case 'exit':
      process.state = 'gone';
      break;
    case 'drain.expired':
      Object.assign(process, { state: 'gone', fate: 'expired' });
      break;
    case 'sidecar.outdated':
      edit(it, process.name);
      Object.assign(process, { state: 'gone', fate: 'crashed', awaitsSuccessor: true });
      it.request = undefined;
      plan(it, process.name);
      break;
    case 'calls.ended':
      vacate(it);
      break;
    case 'pin.released':
      it.pins[act.pin!] = null;
      break;
    case 'stop':
      // A recovery that is cut short has not failed.
      for (const each of processesOf(it)) if (each.fate === 'crashed') each.awaitsSuccessor = false;
      if (it.phase !== 'idle') rollBack(it);
      for (const each of processesOf(it)) each.state = 'gone';
      it.phase = 'stopped';
      return it;
  }
  while (follow(it));
  return it;
}

function edit(it: Expectation, name: string, breaks = false) {
  it.revisions[name]!++;
  it.isBroken = breaks;
}

/** P6: what has changed or is forced restarts with its dependents, and what has stopped is tried again. */
function plan(it: Expectation, crashed?: string) {
  const current = processesOf(it, it.members ?? []);
  const force = it.request?.force ?? [];
  const isForced = (name: string): boolean =>
    force === true || force.includes(name) || needsOf(it, name).some(isForced);
  const isCritical = (name: string): boolean =>
    current.some((old) => old.name === name && (isServing(old) || old.awaitsSuccessor)) ||
    it.cast.some((its) =>
      its.name === name ? its.required : its.needs?.includes(name) && isCritical(its.name),
    );

  it.plan = { members: [], start: [], vacate: [] };
  it.phase = 'staging';
  for (const { name, runtime } of it.cast) {
    const old = current.find((process) => process.name === name);
    const isFresh = old && old.state !== 'gone' && !isStale(it, old) && !isForced(name);
    if (old && (crashed ? name !== crashed : isFresh)) {
      it.plan.members.push(old.key);
      continue;
    }
    const key = `${name}@${Object.keys(it.processes).length + 1}`;
    const needs = needsAmong(it, name, it.plan.members);
    const rivals = processesOf(it).filter((its) => runtime?.stopFirst && its.name === name && isRunning(its));
    it.processes[key] = {
      key,
      name,
      needs: needs.map((need) => need.key),
      basis: basisOf(it, name),
      critical: isCritical(name),
      state: 'waiting',
      heldBack: rivals.length > 0 || needs.some((need) => need.heldBack),
      hasJoined: false,
      awaitsSuccessor: false,
    };
    it.plan.members.push(key);
    it.plan.start.push(key);
    it.plan.vacate.push(...rivals.map((rival) => rival.key));
  }
}

/** Takes the next step that needs nothing from outside. False if there is none. */
function follow(it: Expectation): boolean {
  const staged = processesOf(it, isStaging(it) ? it.plan.start : []);
  const held = [...(it.members ?? []), ...staged.map(({ key }) => key), ...it.pins.flat()];
  for (const process of processesOf(it).filter(({ state }) => state !== 'gone')) {
    const needs = processesOf(it, process.needs);
    const hasLostANeed = !process.hasJoined && needs.some(({ state }) => state === 'gone');
    if (hasLostANeed || !held.includes(process.key)) {
      process.state = 'gone';
      return true;
    }
  }
  if (staged.some(({ critical, state }) => critical && state === 'gone')) return (rollBack(it), true);

  for (const process of processesOf(it).filter(({ state, heldBack }) => state === 'waiting' && !heldBack))
    if (processesOf(it, process.needs).every(({ state }) => state === 'up'))
      Object.assign(process, { state: 'starting', revision: it.revisions[process.name] });

  const isAwaited = ({ state, critical, heldBack }: Process) =>
    state === 'starting' || (critical && !heldBack && state !== 'up');
  if (it.phase === 'staging' && !staged.some(isAwaited)) {
    if (!staged.some(({ heldBack }) => heldBack)) commit(it, it.plan.members);
    // A test keeps a stream open on each stop-first extension that serves.
    else if (processesOf(it, it.plan.vacate).some(isServing)) it.phase = 'quiescing';
    else vacate(it);
    return true;
  }
  if (it.phase !== 'idle') return false;
  if (processesOf(it, it.members ?? []).some(mayJoin)) return (commit(it, it.members!), true);
  if (!it.queued) return false;
  Object.assign(it, { request: it.queued, queued: undefined });
  return (plan(it), true);
}

const mayJoin = ({ state, hasJoined }: Process) => state === 'up' && !hasJoined;

function vacate(it: Expectation) {
  for (const old of processesOf(it, it.plan.vacate))
    Object.assign(old, { ...(isServing(old) && { fate: 'made way', awaitsSuccessor: true }), state: 'gone' });
  for (const process of processesOf(it)) process.heldBack = false;
  it.phase = 'staging';
}

function commit(it: Expectation, members: string[]) {
  const joining = processesOf(it, members).filter(mayJoin);
  const leaving = processesOf(it, it.members ?? []).filter(({ key }) => !members.includes(key));
  report(
    it,
    false,
    joining,
    leaving.filter((old) => isServing(old) || (old.awaitsSuccessor && old.fate === 'made way')),
  );
  for (const process of joining) process.hasJoined = true;
  // A dependent that outlives a recovery depends on the successor.
  for (const process of processesOf(it, members))
    process.needs = needsAmong(it, process.name, members).map(({ key }) => key);
  it.members = members;
  if (it.pinned && joining.length > 0) it.pins.push(members);
}

/** P3: the same processes serve on, and the staged ones are stopped. */
function rollBack(it: Expectation) {
  if (isStaging(it)) for (const process of processesOf(it, it.plan.start)) process.state = 'gone';
  report(
    it,
    true,
    [],
    processesOf(it).filter(({ awaitsSuccessor }) => awaitsSuccessor),
  );
}

function report(it: Expectation, rolledBack: boolean, started: Process[], stopped: Process[]) {
  it.reports.push({ rolledBack, started: namesOf(started), stopped: namesOf(stopped) });
  for (const process of processesOf(it)) process.awaitsSuccessor = false;
  it.phase = 'idle';
}
