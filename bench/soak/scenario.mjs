import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { createHost } from 'pillion';
import { BREAKAGES, createExtensions, kinds } from './extensions.mjs';
import { startLoad } from './load.mjs';

const CALLERS = 32;
const KILL_CHANCE = 0.25;
const SAMPLES = 10;
const SETTLE_LIMIT_MS = 30_000;

/** One run: edits, breaks and reloads under load. Resolves to what it counted and measured. */
export async function soak({ reloads, kills, seed }) {
  const random = seededRandom(seed);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const extensions = createExtensions();
  const actors = new Set();
  const host = createHost({
    extensions: extensions.folders,
    kinds,
    home: join(extensions.root, 'home'),
    restart: { maxRestarts: 1000, backoffMs: 1, maxBackoffMs: 1 },
    inspect: ({ type, actorRef }) => type === '@xstate.actor' && actors.add(new WeakRef(actorRef)),
  });

  const onDisk = Object.fromEntries(extensions.names.map((name) => [name, 0]));
  const versions = new Map();
  const keys = new Map();
  const running = new Map();
  const everRan = new Set();
  const outages = [];
  const counts = { committed: 0, rolledBack: 0, killed: 0, failedInFlight: 0, failedPinned: 0 };
  const result = { ...counts, problems: [], samples: [] };

  host.events$.subscribe((event) => {
    if (event.type === 'generation.active') {
      versions.set(event.generation, { ...onDisk });
      keys.set(event.generation, event.sidecars);
      for (const byGeneration of [versions, keys]) byGeneration.delete(event.generation - 100);
      for (const outage of outages.slice(-20)) outage.isReplaced = !event.sidecars.includes(outage.key);
    }
    if (event.type !== 'sidecar.state') return;
    if (event.pid) everRan.add(event.pid);
    const outage = outages.findLast(({ pid }) => pid === running.get(event.key)?.pid);
    if (outage && event.state !== 'ready') outage.noticedAt = Math.min(outage.noticedAt, performance.now());
    if (event.state === 'stopped') running.delete(event.key);
    else running.set(event.key, event);
  });

  // Work may fail only by naming a victim, and only if it began before the host knew of the death,
  // or is pinned to the victim's generation when the victim had a successor and no restart.
  function onFailure(error, { began, pinnedTo }) {
    const named = outages.slice(-20).filter(({ name }) => name === error.extension);
    const isLost = ({ key, isReplaced }) => isReplaced && keys.get(pinnedTo)?.includes(key);
    if (named.some(({ noticedAt }) => began <= noticedAt)) result.failedInFlight++;
    else if (named.some(isLost)) result.failedPinned++;
    else result.problems.push(`${error.code}: ${error.message}`);
  }

  function kill() {
    const victim = pick(host.snapshot().extensions.filter(({ state, pid }) => state === 'ready' && pid));
    if (!victim) return;
    const { key } = [...running.values()].find(({ pid }) => pid === victim.pid);
    outages.push({ name: victim.id, key, pid: victim.pid, noticedAt: Infinity });
    process.kill(victim.pid, 'SIGKILL');
    result.killed++;
    return until(`${victim.id} is back`, () =>
      host
        .snapshot()
        .extensions.some(
          ({ id, state, pid }) => id === victim.id && state === 'ready' && pid && pid !== victim.pid,
        ),
    );
  }

  async function reload(round) {
    const name = pick(extensions.names);
    const isBroken = round % 3 === 0;
    if (isBroken) extensions.break(name, pick(BREAKAGES));
    else extensions.edit(name, (onDisk[name] = round));

    // A crash beside a broken edit rightly leaves the extension stopped, so those rounds have no kill.
    const reloading = host.reload();
    if (kills && !isBroken && random() < KILL_CHANCE) await pause(random() * 80).then(kill);
    const { status, failed } = await reloading;
    if (isBroken) extensions.edit(name, onDisk[name]);

    if (status === (isBroken ? 'rolled-back' : 'committed')) result[isBroken ? 'rolledBack' : 'committed']++;
    else result.problems.push(`reload ${round} was ${status}: ${failed[0]?.error.message}`);
  }

  async function sample(round) {
    await until('old generations have drained', () => running.size === extensions.names.length);
    await pause(0);
    globalThis.gc();
    for (const ref of actors) if (!ref.deref()) actors.delete(ref);
    const handles = process
      .getActiveResourcesInfo()
      .filter((kind) => kind === 'PipeWrap' || kind === 'ProcessWrap');
    result.samples.push({
      round,
      heap: process.memoryUsage().heapUsed,
      handles: handles.length,
      actors: actors.size,
    });
  }

  try {
    await host.start();
    const stopLoad = startLoad(host, CALLERS, {
      versionsOf: (generation) => versions.get(generation),
      onFailure,
    });
    try {
      for (let round = 1; round <= reloads; round++) {
        await reload(round);
        if (round % Math.ceil(reloads / SAMPLES) === 0) await sample(round);
      }
    } finally {
      result.tally = await stopLoad();
    }
  } finally {
    await host.stop();
    extensions.remove();
  }
  return { ...result, processes: everRan.size, left: [...everRan].filter(hasGroup) };
}

async function until(what, isSo) {
  const limit = performance.now() + SETTLE_LIMIT_MS;
  while (!isSo()) {
    if (performance.now() > limit)
      throw new Error(`After ${SETTLE_LIMIT_MS} ms it is still not so that ${what}.`);
    await pause(5);
  }
}

function hasGroup(pid) {
  try {
    return process.kill(-pid, 0);
  } catch {
    return false;
  }
}

/** Park and Miller's generator: enough to repeat a run's choices. */
function seededRandom(seed) {
  let state = seed % 2_147_483_647 || 1;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}
