import { initialTransition, transition, type AnyEventObject, type InspectionEvent } from 'xstate';
import { contributionMachine, type ContributionEvent } from '../../src/entries/machines.js';
import { settle } from '../../src/testing/settle.js';
import { explore, stateOf, type Path } from './explore.js';
import { serviceStage } from './service-stage.js';

interface World {
  readonly snapshot: ReturnType<typeof contributionMachine.getInitialSnapshot>;
  readonly expected: { readonly asked: readonly string[]; readonly warnings: readonly string[] };
  readonly history: readonly string[];
}

const endsOfStop = [
  { type: 'stop.ended' },
  { type: 'stop.ended', throws: true },
  { type: 'stop.ended', byTime: true },
];
const removals = [
  { type: 'stop', by: 'reload' },
  { type: 'stop', by: 'host' },
];
const choices: Record<string, AnyEventObject[]> = {
  'starting.waiting': [
    { type: 'start.succeeded' },
    { type: 'start.failed' },
    { type: 'start.timedOut' },
    ...removals,
  ],
  running: removals,
  failed: removals,
  stopping: endsOfStop,
  cleaningUp: endsOfStop,
};

/** The manual's "Lifecycles", told only what the test did. */
function expectedAfter({ expected: { asked, warnings }, history }: World, event: AnyEventObject) {
  const hasFailed = history.includes('start.failed') || history.includes('start.timedOut');
  const isStopped = event.type === 'start.timedOut' || (event.type === 'stop' && !hasFailed);
  const throws = event.type === 'start.failed' || event.throws;
  const hangs = event.type === 'start.timedOut' || event.byTime;
  return {
    asked: isStopped ? [...asked, 'stop sync'] : asked,
    warnings: [...warnings, ...(throws ? ['EXTENSION_ERROR'] : hangs ? ['CALL_TIMEOUT'] : [])],
  };
}

export function contributionPaths(): Path<World>[] {
  const [snapshot] = initialTransition(contributionMachine);
  return explore<World>({
    first: { snapshot, expected: { asked: ['start sync'], warnings: [] }, history: [] },
    choices: (world) => choices[stateOf(world)]!,
    // The host does not wait for the answer to a start that it has given up, and the contribution is unwanted still.
    inevitable(world) {
      if (stateOf(world) === 'starting.cancelling') return { type: 'start.cancelled' };
      return stateOf(world) === 'running' && world.history.includes('stop') ? { type: 'stop' } : undefined;
    },
    apply: (world, event, isChosen) => ({
      snapshot: transition(contributionMachine, world.snapshot, event as ContributionEvent)[0],
      expected: isChosen ? expectedAfter(world, event) : world.expected,
      history: isChosen ? [...world.history, event.type] : world.history,
    }),
    summary: ({ history }) => history,
    kind: ({ before, event }) => [before.history, event],
  });
}

export async function playContributionPath(path: Path<World>, inspect: (event: InspectionEvent) => void) {
  const { host, fake, gates, asked, play } = serviceStage(['sync'], {}, inspect);
  const warnings: string[] = [];
  host.events$.subscribe((event) => event.type === 'warning' && warnings.push(event.error.code));
  void host.start();
  await settle();

  const acts = {
    'start.succeeded': gates.start.open,
    'start.failed': gates.start.fail,
    stop: ({ by }: AnyEventObject) =>
      by === 'host' ? host.stop() : (fake.edit({ contributes: {} }), host.reload()),
    'stop.ended': ({ throws }: AnyEventObject) => (throws ? gates.stop.fail() : gates.stop.open()),
  };
  return play(path, 'worker@1 services sync', acts, () => ({ asked, warnings }));
}
