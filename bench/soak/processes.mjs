import { createProcessLauncher } from 'pillion';

const KILLS_KEPT = 50;

/** Launches the host's sidecars, and knows which run and which it has killed. */
export class Processes {
  /** By pid. */
  running = new Map();
  started = 0;
  killed = 0;

  #launch = createProcessLauncher();
  #exited = [];
  #kills = [];
  #killsByName = {};

  launcher = (spec) => {
    // Node reads these certificates as it starts, which would double the cost of a sidecar that needs none.
    const { NODE_EXTRA_CA_CERTS: _, ...env } = spec.env;
    const child = this.#launch({ ...spec, env });
    this.started++;
    this.running.set(child.pid, child);
    void child.exited.then(() => {
      this.running.delete(child.pid);
      this.#exited.push(child.pid);
    });
    return child;
  };

  /** Resolves when it has gone. */
  async kill(name, pid) {
    const child = this.running.get(pid);
    if (!child) return;
    const kill = { name, goneAt: Infinity };
    this.#kills = [...this.#kills.slice(-KILLS_KEPT), kill];
    this.#killsByName[name] = (this.#killsByName[name] ?? 0) + 1;
    this.killed++;
    child.kill('SIGKILL');
    await child.exited;
    kill.goneAt = performance.now();
  }

  /** Whether work that began then could have reached a process of this extension's before it died. */
  wasInFlight(name, began) {
    return this.#kills.some((kill) => kill.name === name && began <= kill.goneAt);
  }

  /** How often this extension was killed since the last time of asking. */
  takeKills(name) {
    const kills = this.#killsByName[name] ?? 0;
    this.#killsByName[name] = 0;
    return kills;
  }

  /** The process groups that have outlived their sidecar. Ask often: the system gives a pid out again. */
  takeLeftovers() {
    return this.#exited.splice(0).filter(hasGroup);
  }
}

function hasGroup(pid) {
  try {
    return process.kill(-pid, 0);
  } catch {
    return false;
  }
}
