import { CALL_TIMEOUT_MS } from './cast.js';
import { BACKLOG, publish } from './events.js';
import { deleteFolder, swapParentFolder, untilSeen } from './folders.js';
import type { Simulation } from './simulation.js';
import { stateOf } from './state.js';
import { callTool } from './tools.js';

export type Step = (simulation: Simulation) => unknown;

/** Some steps in a row, and how often they are drawn compared with others. */
export interface Phrase {
  readonly weight: number;
  readonly choices: readonly (readonly string[])[];
}

export const WATCH = 'watch files';

const processesOf = ({ fakes }: Simulation, name: string) =>
  fakes.running.filter((it) => it.extension === name);
const isStopping = ({ oracle }: Simulation) => oracle.ledger.stopping;
/** Starts it, and lets it overlap the steps that follow. The oracle hears how it ends. */
const begin = (promise: Promise<unknown>) => void promise.catch(() => {});
const onDisk =
  (change: Step): Step =>
  (it) => (change(it), untilSeen(it));

/** Every step by its name. One that has nothing to act on does nothing, so any sequence can be run. */
export function stepsFor(names: readonly string[]): Map<string, Step> {
  return new Map<string, Step>([
    ['call', (it) => it.call()],
    ['slow call', (it) => it.call(true)],
    ['pin', (it) => isStopping(it) || it.pins.push(it.pin())],
    ['pinned call', (it) => it.pins.forEach((pin) => it.call(false, pin))],
    ['release', (it) => it.pins.shift()?.pin.release()],
    ['finish', (it) => it.finish()],
    ['traffic', callAtEveryChange],
    ['effects', (it) => it.provokeEffects()],
    ['reload', (it) => begin(it.reload())],
    ['force reload', (it) => begin(it.reload(true))],
    ['thaw', (it) => it.fakes.running.forEach((process) => process.thaw())],
    ['wait grace', ({ clock, timeouts }) => clock.advance(timeouts.graceMs)],
    ['wait call', ({ clock }) => clock.advance(CALL_TIMEOUT_MS)],
    ['wait start', ({ clock, timeouts }) => clock.advance(timeouts.startMs)],
    ['wait drain', ({ clock, timeouts }) => clock.advance(timeouts.drainMs)],
    ['wait idle', ({ clock, oracle }) => clock.advance(oracle.ledger.world.idleMs ?? 0)],
    [WATCH, () => {}],
    ['wait debounce', ({ clock, oracle }) => clock.advance(oracle.ledger.world.debounceMs ?? 0)],
    ['swap parent folder', onDisk(swapParentFolder)],
    ['repair all', onDisk(repairAll)],
    ['kill real extensions', killRealExtensions],
    ['stop', (it) => begin(it.stop())],
    ...names.flatMap((name): [string, Step][] => [
      [`stream ${name}`, (it) => it.stream(name)],
      [`pinned stream ${name}`, (it) => it.pins.forEach((pin) => it.stream(name, pin))],
      [`tool of ${name}`, (it) => callTool(it, name)],
      [`slow tool of ${name}`, (it) => callTool(it, name, { held: true })],
      [`pinned tool of ${name}`, (it) => it.pins.forEach((pin) => callTool(it, name, {}, pin))],
      [`write in ${name}`, (it) => callTool(it, name, { writes: true })],
      [`slow write in ${name}`, (it) => callTool(it, name, { held: true, writes: true })],
      [
        `pinned write in ${name}`,
        (it) => it.pins.forEach((pin) => callTool(it, name, { writes: true }, pin)),
      ],
      [`event for ${name}`, (it) => publish(it, name)],
      [`backlog for ${name}`, (it) => publish(it, name, BACKLOG.events, BACKLOG.eachMs)],
      [`edit ${name}`, onDisk((it) => it.edit(name))],
      [`slow edit ${name}`, onDisk((it) => it.edit(name, 'slow'))],
      [`break ${name}`, onDisk((it) => it.edit(name, 'crashes'))],
      [`break manifest ${name}`, onDisk((it) => it.edit(name, 'manifest'))],
      [`delete folder ${name}`, onDisk((it) => deleteFolder(it, name))],
      [
        `new schema ${name}`,
        onDisk((it) => it.edit(name, undefined, { state: stateOf(it.fakes.get(name).stateVersion + 1) })),
      ],
      [`crash ${name}`, (it) => it.crash(processesOf(it, name).at(-1))],
      [`crash oldest ${name}`, (it) => it.crash(processesOf(it, name)[0])],
      [`hang ${name}`, (it) => it.hang(processesOf(it, name).at(-1))],
      [`thaw ${name}`, (it) => processesOf(it, name).forEach((process) => process.thaw())],
    ]),
  ]);
}

/** Edits mostly come with their reload: drawn one by one, few steps would meet a reload under way. */
export function phrasesFor(
  names: readonly string[],
  commands: readonly string[],
  hasReal: boolean,
  onDemand: boolean,
): Phrase[] {
  const each = (...verbs: string[]) => verbs.flatMap((verb) => names.map((name) => `${verb} ${name}`));
  const alone = (weight: number, steps: readonly string[]) => ({ weight, choices: steps.map((it) => [it]) });
  const reloaded = (weight: number, steps: string[]) => ({
    weight,
    choices: steps.map((it) => [it, 'reload']),
  });
  return [
    alone(12, ['call', 'slow call']),
    alone(8, each('stream', 'stream', 'pinned stream')),
    alone(12, ['pin', 'pin', 'pinned call', 'pinned call', 'release']),
    alone(6, each('tool of', 'slow tool of', 'pinned tool of')),
    alone(4, each('write in', 'slow write in', 'pinned write in')),
    alone(5, each('event for', 'event for', 'backlog for')),
    alone(8, ['finish']),
    alone(5, ['effects', 'traffic']),
    alone(6, ['reload', 'reload', 'force reload']),
    reloaded(14, each('edit', 'edit', 'slow edit', 'slow edit', 'new schema')),
    { weight: 20, choices: names.flatMap(workAcrossReload) },
    // In the trouble that the steps before have left, a restart could hardly ever be demanded.
    {
      weight: 5,
      choices: each('crash oldest').map((crash) => [
        'repair all',
        'reload',
        'pin',
        'force reload',
        crash,
        'pinned call',
      ]),
    },
    reloaded(5, each('break', 'break manifest')),
    alone(6, each('edit', 'edit', 'slow edit', 'break', 'break manifest', 'delete folder')),
    { weight: 8, choices: names.flatMap(savesUnderWatch) },
    alone(9, each('crash', 'crash', 'crash oldest', 'hang')),
    alone(9, [...each('thaw'), ...names.map(() => 'thaw')]),
    alone(7, ['wait grace', 'wait grace', 'wait call', 'wait call', 'wait start', 'wait drain']),
    alone(1, ['stop']),
    alone(12, hasReal ? ['force reload', 'force reload', 'kill real extensions'] : []),
    alone(12, onDemand ? ['wait idle'] : []),
    { weight: 24, choices: onDemand ? names.flatMap(workAcrossSleep) : [] },
    alone(20, commands),
  ].filter(({ choices }) => choices.length > 0);
}

function workAcrossReload(name: string): string[][] {
  const reload = [`edit ${name}`, 'reload'];
  return [
    ['slow call', ...reload, 'finish'],
    [`stream ${name}`, ...reload, 'finish'],
    ['pin', ...reload, 'pinned call', 'effects'],
    [`slow tool of ${name}`, ...reload, 'finish'],
    [`backlog for ${name}`, ...reload, `event for ${name}`, 'wait call'],
    [`slow write in ${name}`, `new schema ${name}`, 'reload', 'finish'],
    ['pin', `new schema ${name}`, 'reload', `write in ${name}`, `pinned write in ${name}`],
  ];
}

function workAcrossSleep(name: string): string[][] {
  const asleep = ['finish', 'wait idle', 'wait idle'];
  return [
    [...asleep, `tool of ${name}`, 'call'],
    [...asleep, `event for ${name}`, `stream ${name}`, 'wait idle', 'finish'],
    ['traffic', ...asleep],
    [`slow write in ${name}`, 'wait idle', 'finish'],
    [...asleep, 'pin', `edit ${name}`, 'reload', 'pinned call'],
    [...asleep, 'pin', 'force reload', 'pinned call'],
    [...asleep, `break ${name}`, 'reload', 'call'],
    [...asleep, `new schema ${name}`, `write in ${name}`],
  ];
}

/** Without the watcher, these are edits that wait for a later reload. */
function savesUnderWatch(name: string): string[][] {
  const save = [`edit ${name}`, 'wait grace'];
  return [
    [`slow edit ${name}`, 'wait debounce', `edit ${name}`, `thaw ${name}`, 'wait grace'],
    [`delete folder ${name}`, 'wait debounce', ...save],
    ['swap parent folder', 'wait debounce', ...save],
  ];
}

function repairAll(simulation: Simulation): void {
  for (const [name, { flaw }] of simulation.oracle.ledger.files) if (flaw) simulation.edit(name);
  for (const process of simulation.fakes.running) process.thaw();
}

/** Not during a reload, whose rollback the oracle could not explain. */
async function killRealExtensions({ host, real, oracle }: Simulation): Promise<void> {
  if (!oracle.reloads.job) await real.kill(host.snapshot().extensions.map(({ pid }) => pid));
}

const CHANGES_WITH_TRAFFIC = 24;

/** Calls that land between the host's own steps, in the middle of whatever it does next. */
function callAtEveryChange(simulation: Simulation): void {
  let left = CHANGES_WITH_TRAFFIC;
  const subscription = simulation.host.events$.subscribe(({ type }) => {
    if (type !== 'reload.state' && type !== 'sidecar.state') return;
    queueMicrotask(() => simulation.call());
    if (--left === 0) subscription.unsubscribe();
  });
}
