import { produce } from 'immer';
import { initialTransition, transition, type AnyEventObject, type InspectionEvent } from 'xstate';
import { hostMachine, type HostMachineEvent } from '../../src/entries/machines.js';
import { explore, shortType, stateOf, timersOf, type Path } from './explore.js';
import { serviceStage } from './service-stage.js';

/** What a host's user sees. A promise is `pending`, `resolved` or its error's code. */
interface Outcome {
  starts: string[];
  stop?: string;
  /** How a new call goes. */
  call: 'answered' | 'HOST_NOT_STARTED' | 'HOST_STOPPED';
  processes: number;
  asked: string[];
  eventsEnded: boolean;
}

interface World {
  readonly snapshot: ReturnType<typeof hostMachine.getInitialSnapshot>;
  readonly expected: Outcome;
  /** An observation is on its way. */
  readonly isObserving: boolean;
}

// A stop gets half of the time to shut down, so it takes three that hang to use it up.
const services = ['a', 'b', 'c'];
const allHaveStarted = ({ expected }: World) => expected.asked.includes('start c');

function choices(world: World): AnyEventObject[] {
  const stop = { type: 'stop' };
  const byState: Record<string, AnyEventObject[]> = {
    idle: world.expected.starts.length < 2 ? [{ type: 'start' }, stop] : [stop],
    'starting.loading': [{ type: 'load.succeeded' }, { type: 'load.failed' }, stop],
    'starting.startingContributions': [{ type: 'contributions.settled' }, ...timersOf(world), stop],
    running: allHaveStarted(world) ? [stop, { ...stop, whileObserving: true }] : [stop],
    'stopping.flushing': [{ type: 'observations.delivered' }, ...timersOf(world)],
    'stopping.stoppingContributions': [
      { type: 'contributions.settled' },
      ...(allHaveStarted(world) ? timersOf(world) : []),
    ],
    'stopping.stoppingSidecars': [{ type: 'sidecars.stopped' }],
  };
  return byState[stateOf(world)]!;
}

function inevitable(world: World): AnyEventObject | undefined {
  const { asked, processes } = world.expected;
  const byState: Record<string, string | false> = {
    'starting.cleaningUp': 'cleanup.done',
    'stopping.flushing': !world.isObserving && 'observations.delivered',
    'stopping.stoppingContributions': asked.length === 0 && 'contributions.settled',
    'stopping.stoppingSidecars': processes === 0 && 'sidecars.stopped',
    'stopping.closing': 'features.closed',
  };
  const type = byState[stateOf(world)];
  return type ? { type } : undefined;
}

/** The manual's `start()` and `stop()`, told only what the test did. */
function expectAfter(it: Outcome, event: AnyEventObject): void {
  const type = shortType(event);
  const endStart = (how: string) => (it.starts = it.starts.map((its) => (its === 'pending' ? how : its)));
  const leftToStop = () =>
    services
      .toReversed()
      .filter((id) => it.asked.includes(`start ${id}`) && !it.asked.includes(`stop ${id}`))
      .map((id) => `stop ${id}`);

  if (type === 'start') Object.assign(it, { starts: [...it.starts, 'pending'], processes: 1 });
  if (type === 'load.failed') Object.assign(it, { starts: endStart('EXTENSION_EXITED'), processes: 0 });
  if (type === 'load.succeeded') Object.assign(it, { call: 'answered', asked: ['start a'] });
  if (type === 'contributions.settled' && !it.stop) it.asked.push('start b', 'start c');
  if (it.call === 'answered' && type !== 'load.succeeded') endStart('resolved');
  if (type === 'observations.delivered') it.asked.push('observe');

  if (it.call === 'HOST_STOPPED') {
    if (type === 'contributions.settled') it.asked.push(...leftToStop());
    if (type === 'after shutdownWait') it.asked.push(...leftToStop().slice(0, 1));
  } else if (it.stop || (type === 'stop' && !event.whileObserving)) {
    it.call = 'HOST_STOPPED';
    it.asked.push(...leftToStop().slice(0, 1));
  }
  if (type === 'stop') it.stop = 'pending';
  if (type === 'sidecars.stopped') it.processes = 0;
  if (it.stop && it.processes === 0)
    Object.assign(it, { starts: endStart('HOST_STOPPED'), stop: 'resolved', eventsEnded: true });
}

export function hostPaths(): Path<World>[] {
  const [snapshot] = initialTransition(hostMachine);
  const expected: Outcome = {
    starts: [],
    call: 'HOST_NOT_STARTED',
    processes: 0,
    asked: [],
    eventsEnded: false,
  };
  return explore<World>({
    first: { snapshot, expected, isObserving: false },
    choices,
    inevitable,
    apply: (world, event, isChosen) => ({
      snapshot: transition(hostMachine, world.snapshot, event as HostMachineEvent)[0],
      expected: isChosen ? produce(world.expected, (it) => expectAfter(it, event)) : world.expected,
      isObserving: !!event.whileObserving,
    }),
    summary: (world) => [stateOf(world), world.expected],
    kind: ({ before, event }) => [stateOf(before), before.expected, event],
  });
}

export async function playHostPath(path: Path<World>, inspect: (event: InspectionEvent) => void) {
  const script = { starts: 'frozen', unkillable: true } as const;
  const { host, fake, fakes, gates, asked, play } = serviceStage(services, script, inspect);
  const seen: Pick<Outcome, 'starts' | 'stop' | 'eventsEnded'> = { starts: [], eventsEnded: false };
  host.events$.subscribe({ complete: () => (seen.eventsEnded = true) });
  const follow = (promise: Promise<unknown>, note: (how: string) => void) => {
    note('pending');
    promise.then(
      () => note('resolved'),
      ({ code }) => note(code),
    );
  };

  const acts = {
    start() {
      const index = seen.starts.length;
      follow(host.start(), (how) => (seen.starts[index] = how));
    },
    'load.succeeded': () => fake.process.thaw(),
    'load.failed': () => fake.process.crash(),
    'contributions.settled': () => gates[seen.stop ? 'stop' : 'start'].open(),
    stop({ whileObserving }: AnyEventObject) {
      if (whileObserving) host.emit('note', {});
      follow(host.stop(), (how) => (seen.stop = how));
    },
    'observations.delivered': gates.schema.open,
    'sidecars.stopped': () => fake.process.crash(),
  };
  return play(path, 'host', acts, async () => ({
    ...seen,
    call: await host.intercept('input.receive', { text: '' }).then(
      () => 'answered',
      ({ code }) => code,
    ),
    processes: fakes.running.length,
    asked,
  }));
}
