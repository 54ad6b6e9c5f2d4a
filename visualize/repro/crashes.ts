import type { RecordOf } from '../records.js';
import { isFromOutside, isInflicted, type Disturbances } from './disturbances.js';
import { callOf, Expression } from './source.js';
import { firstLineOf, type Step } from './step.js';
import { eventsOf, recordsOf, type PlacedEvent, type Stretch } from './stretch.js';

type State = PlacedEvent<'sidecar.state'>;

/** A test waits this much longer for a crash than the trace did. */
const SPARE_MS = 500;
const LONGEST_WAIT_MS = 10_000;

/** Repeats what was done to the extensions' processes, and expects none to end by itself. */
export function crashSteps(stretch: Stretch, disturbances: Disturbances): Step[] {
  const states = eventsOf(stretch, 'sidecar.state');
  const phases = new Map(Object.values(stretch.before.sidecars).map(({ key, phase }) => [key, phase]));
  const kills = new Map<string, number>();
  const steps = faultSteps(recordsOf(stretch, 'fault'));

  for (const state of states) {
    const { key, extension, phase, error, seq } = state;
    const wasUp = ['ready', 'unhealthy', 'stalled'].includes(phases.get(key) ?? '');
    phases.set(key, phase);
    if (phase === 'fallingAsleep' && wasUp) {
      const note = `"${extension}" fell asleep. A new process stands for that.`;
      steps.push({ began: seq, ended: seq, note, code: callOf('host.reload', { force: [extension] }) });
    }
    if (!wasUp || !error || (phase !== 'restarting' && phase !== 'draining')) continue;

    if (!disturbances.explains(error, seq, seq)) {
      steps.push(...survival(stretch, state, kills.get(key) ?? 0));
      continue;
    }
    kills.set(key, (kills.get(key) ?? 0) + 1);
    if (!isActive(stretch, state)) {
      steps.push({ began: seq, note: `Not repeated: "${key}" was lost after a reload had replaced it.` });
      continue;
    }
    if (isFromOutside(error))
      steps.push({
        began: seq,
        ended: seq,
        code: callOf('host.crash', extension),
        note: firstLineOf(error.message),
      });
    if (phase === 'restarting') steps.push(...recovery(states, state));
  }
  return steps;
}

function faultSteps(changes: readonly RecordOf<'fault'>[]): Step[] {
  return changes.flatMap(({ id, change, fault, seq }): Step[] => {
    const its = changes.filter((it) => it.id === id);
    // A test does not wait for the probes that ended a hang.
    const isUndone = its.some(
      (it) => it.change === 'undone' || (it.change === 'ended' && fault.kind === 'hang'),
    );
    const name = `fault${id}`;
    if (change !== 'injected')
      return isUndone && its[0]?.change === 'injected'
        ? [{ began: seq, ended: seq, code: `${name}.undo()` }]
        : [];
    // The keys of a test's host have other numbers.
    const injection = callOf('injectFault', new Expression('host'), { ...fault, key: undefined });
    return [{ began: seq, code: isUndone ? `const ${name} = ${injection}` : injection }];
  });
}

function isActive(stretch: Stretch, { key, seq }: State): boolean {
  const active = eventsOf(stretch, 'generation.active').findLast((it) => it.seq < seq);
  return (active ?? stretch.before.generations.at(-1))?.sidecars.includes(key) ?? false;
}

/** A kill is no bug, but a restart that fails after it is one. */
function recovery(states: readonly State[], { key, extension, seq }: State): Step[] {
  const later = states.filter((it) => it.key === key && it.seq > seq);
  const end = later.find(({ phase, error }) => phase === 'ready' || (error && !isInflicted(error)));
  if (!end) return [];
  const bug = end.error && firstLineOf(end.error.message);
  return [{ began: end.seq, ended: end.seq, code: callOf('host.whenReady', extension), bug }];
}

/** A crash in the middle of a call fails that call, which says enough. */
function survival(stretch: Stretch, { extension, phase, error, seq, at }: State, kills: number): Step[] {
  const calls = recordsOf(stretch, 'call');
  const isMet = ({ call }: RecordOf<'call'>) =>
    [call, ...call.parts].some((it) => it.error?.extension === extension);
  if (calls.some((it) => it.call.after < seq && it.seq > seq && isMet(it))) return [];

  const last = [...calls, ...eventsOf(stretch, 'generation.active')].filter((it) => it.seq < seq);
  const since = Math.max(stretch.records[0]?.at ?? at, ...last.map((it) => it.at));
  const ms = Math.min(LONGEST_WAIT_MS, Math.round(at - since) + SPARE_MS);
  const status = callOf('host.status', extension);
  const check =
    phase === 'restarting'
      ? { code: `${status}.restarts`, check: `toBe(${kills})` }
      : { code: `${status}.error`, check: 'toBeUndefined()' };
  return [
    { began: seq, ended: seq, code: `setTimeout(${ms})` },
    { began: seq + 0.25, ...check, bug: firstLineOf(error?.message ?? '') },
  ];
}
