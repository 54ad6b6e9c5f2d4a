import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { createHost } from 'pillion';
import { BREAKAGES, createExtensions, JOURNAL, kinds } from './extensions.mjs';
import { Load } from './load.mjs';
import { Processes } from './processes.mjs';

const CHANCE = { broken: 0.3, forced: 0.1, newSchema: 0.3, kill: 0.12, burst: 0.02, stall: 0.02 };
const BURST = { calls: 200, events: 200 };
/** Once in so many reloads, and in a shorter run once, comes the worst of each. */
const WORST = { every: 1_000, events: 5_000, stallMs: 6_000 };
/** A kill or a stall comes at most so long after the reload was asked for. */
const LATEST_MS = 80;
const SAMPLES = 10;
const SETTLE_LIMIT_MS = 60_000;
const GENERATIONS_KEPT = 100;

/** One run: reloads under load, with bad luck. `onSample` hears of each tenth, and `onProblem` of each broken promise. */
export async function soak({ reloads, seed, onSample, onProblem }) {
  // The load has numbers of its own, since how many it draws depends on timing.
  const [random, loadRandom] = [seededRandom(seed), seededRandom(seed + 1)];
  const pickBy = (next) => (items) => items[Math.floor(next() * items.length)];
  const pick = pickBy(random);
  const wave = () => load.wave(pickBy(loadRandom));

  let round = 0;
  const report = (problem) => onProblem(`reload ${round}: ${problem}`);
  const counts = { committed: 0, rolledBack: 0, migrations: 0, bursts: 0, stalls: 0 };
  const extensions = createExtensions();
  const processes = new Processes();
  const actors = new Set();
  const host = createHost({
    extensions: extensions.folders,
    kinds,
    home: join(extensions.root, 'home'),
    launcher: processes.launcher,
    restart: { maxRestarts: 1000, backoffMs: 1, maxBackoffMs: 1 },
    inspect: ({ type, actorRef }) => type === '@xstate.actor' && actors.add(new WeakRef(actorRef)),
  });
  const versions = new Map();
  const { eventLog } = extensions;
  const load = new Load(host, { versionsOf: (it) => versions.get(it), processes, eventLog, report });
  const statusOf = (name) => host.snapshot().extensions.find(({ id }) => id === name);

  // The load is tied to the reloads and not to the time, so a busy machine does the same work.
  host.events$.subscribe((event) => {
    if (event.type === 'generation.active') {
      versions.set(event.generation, { ...extensions.versions });
      versions.delete(event.generation - GENERATIONS_KEPT);
    }
    const isEnding = event.type === 'reload.state' && ['committing', 'rollingBack'].includes(event.state);
    if (isEnding && round > 0) queueMicrotask(wave);
  });

  function draw() {
    const name = pick(extensions.names);
    const is = (what) => random() < CHANCE[what];
    const isWorst = (share) => round % WORST.every === Math.floor(Math.min(reloads, WORST.every) * share);
    const breakage = is('broken') && pick(BREAKAGES);
    const isForced = is('forced') && !breakage;
    const victim = is('kill') && pick([name, pick(extensions.names)]);
    return {
      name,
      breakage,
      isForced,
      hasNewSchema: is('newSchema') && name === JOURNAL && !breakage && !isForced,
      // A crash beside its own broken edit rightly leaves an extension stopped.
      victim: !(breakage && victim === name) && victim,
      isBurst: is('burst') || isWorst(0.25),
      events: isWorst(0.25) ? WORST.events : BURST.events,
      stallMs: isWorst(0.75) ? WORST.stallMs : is('stall') && random() * 300,
      delayMs: random() * LATEST_MS,
    };
  }

  async function play({ name, breakage, isForced, hasNewSchema, victim, isBurst, events, stallMs, delayMs }) {
    // A process whose files have changed cannot be restarted, so no turn is pinned to one that will be killed.
    const isBeyondRestart = victim === name && !isForced;
    if (victim) await load.ended();
    const earlier = load.ended();
    const target = victim && statusOf(victim).pid;

    if (breakage) extensions.break(name, breakage);
    else if (!isForced) extensions.edit(name, round, hasNewSchema);
    const reloading = host.reload({ force: isForced && [name] });
    // Under a forced reload the kill comes after the cutover, when only the pin still holds the process.
    const moment = victim === name && isForced ? reloading : pause(delayMs);
    const killing = victim && moment.then(() => processes.kill(victim, target));
    const stalling = stallMs && pause(delayMs).then(() => (wave(), stall(stallMs)));
    if (!isBeyondRestart) load.turn(Promise.all([reloading, killing]));
    wave();
    if (isBurst) {
      load.burst(BURST.calls);
      load.publish(events);
    }

    const [{ status, failed }] = await Promise.all([reloading, killing, stalling, earlier]);
    if (status !== (breakage ? 'rolled-back' : 'committed'))
      report(`it was ${status}: ${failed[0]?.error.message}`);
    if (breakage) extensions.edit(name);
    if (victim) {
      await load.ended();
      await until(
        `${victim} is back`,
        () => statusOf(victim).state === 'ready' && statusOf(victim).pid !== target,
      );
    }

    counts[status === 'committed' ? 'committed' : 'rolledBack']++;
    counts.migrations += Number(hasNewSchema);
    counts.bursts += Number(isBurst);
    counts.stalls += Number(stallMs > 0);
    checkLeftovers();
  }

  function checkLeftovers() {
    for (const pid of processes.takeLeftovers()) report(`the process group ${pid} has outlived its sidecar`);
  }

  async function sample() {
    await load.ended();
    await load.audit(until);
    await until('old generations have drained', () => processes.running.size === extensions.names.length);
    await until('no file is in use', () => !process.getActiveResourcesInfo().some((it) => /Req/.test(it)));
    globalThis.gc();
    await pause(0);
    for (const ref of actors) if (!ref.deref()) actors.delete(ref);
    onSample({
      round,
      heap: process.memoryUsage().heapUsed,
      descriptors: descriptors(),
      actors: actors.size,
    });
  }

  try {
    await host.start();
    while (round++ < reloads) {
      await play(draw());
      if (round % Math.ceil(reloads / SAMPLES) === 0 || round === reloads) await sample();
    }
  } catch (error) {
    report(error.stack);
  } finally {
    await host.stop();
    extensions.remove();
  }
  checkLeftovers();
  if (processes.running.size > 0) report(`${processes.running.size} processes were left after stop()`);
  const { started, killed } = processes;
  return { ...counts, started, killed, tally: load.tally, lost: load.lost };
}

/** Holds the host's thread, and takes no processor from the sidecars. */
function stall(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

function descriptors() {
  return process.platform === 'win32' ? 0 : readdirSync('/dev/fd').length;
}

async function until(what, isSo) {
  const limit = performance.now() + SETTLE_LIMIT_MS;
  while (!isSo()) {
    if (performance.now() > limit)
      throw new Error(`After ${SETTLE_LIMIT_MS} ms it is still not so that ${what}.`);
    await pause(10);
  }
}

/** Park and Miller's generator: enough to repeat a run's choices. */
function seededRandom(seed) {
  let state = seed % 2_147_483_647 || 1;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}
