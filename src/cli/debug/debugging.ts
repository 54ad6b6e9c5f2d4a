import { once } from 'node:events';
import { createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { basename } from 'node:path';
import { createProcessLauncher, type Launcher } from '../../actors/process/launcher.js';
import { messageOf } from '../../base/errors.js';
import { hostClock } from '../../base/host-clock.js';
import type { LaunchSpec } from '../../ports/format.js';
import { hasCode } from '../../storage/storage-error.js';
import { usageError } from '../command.js';
import { tell } from '../terminal.js';
import { Debuggee, LOOPBACK } from './debuggee.js';
import { PausableClock } from './pausable-clock.js';

/** Node's own default, where editors and Chrome look first. */
const FIRST_PORT = 9229;
const PORTS_TRIED = 100;

/**
 * Gives each Node sidecar a debugger. A reload runs the old process beside the new, so neither can have the port that
 * stays: this listens there, and leads each connection to the process that serves.
 */
export class Debugging {
  /** It stands still while any process is paused. */
  readonly clock = new PausableClock(hostClock);
  /** The pid by which a host knows the process that serves an extension. */
  servingPid: (extension: string) => number | undefined = () => undefined;

  readonly #launch = createProcessLauncher();
  /** By extension, oldest first. */
  readonly #debuggees = new Map<string, Set<Debuggee>>();
  readonly #passedOver = new Set<string>();
  readonly #servers: Promise<Server | undefined>[] = [];
  readonly #clients = new Set<Socket>();

  /** @param first The port of the first extension, which is held from the start. */
  private constructor(private readonly first: Server) {}

  /** @param port With 0, any free one. Without it, the first free one from 9229. */
  static async open(port: number | undefined): Promise<Debugging> {
    const first = await listen(port ?? FIRST_PORT, port === undefined ? PORTS_TRIED : 1).catch(
      (thrown: unknown) => {
        throw usageError(`--debug has no port: ${messageOf(thrown)}.`, 'Name a free one with --debug-port.');
      },
    );
    return new Debugging(first);
  }

  readonly launcher: Launcher = (spec) => {
    if (!isNode(spec)) {
      this.#passOver(spec);
      return this.#launch(spec);
    }
    const process = this.#launch({
      ...spec,
      args: [`--inspect=${LOOPBACK}:0`, ...spec.args],
      // So that a debugger shows the TypeScript, and not what it was compiled to.
      env: { ...spec.env, JITI_SOURCE_MAPS: '1' },
    });
    const debuggee = new Debuggee(process, (connection, isPaused) =>
      isPaused ? this.clock.pause(connection) : this.clock.resume(connection),
    );
    const siblings = this.#debuggees.get(spec.id) ?? this.#serve(spec.id);
    siblings.add(debuggee);
    void process.exited.then(() => siblings.delete(debuggee));
    return { ...process, stderr: debuggee.stderr };
  };

  /** Lets every paused process run on, so that the host can stop it. Safe to repeat. */
  async close(): Promise<void> {
    this.first.close();
    for (const client of this.#clients) client.destroy();
    for (const debuggees of this.#debuggees.values()) for (const debuggee of debuggees) debuggee.detach();
    for (const server of await Promise.all(this.#servers)) server?.close();
  }

  #serve(extension: string): Set<Debuggee> {
    const debuggees = new Set<Debuggee>();
    this.#debuggees.set(extension, debuggees);
    const accept = (client: Socket) => {
      this.#clients.add(client);
      client.on('error', () => {}).on('close', () => this.#clients.delete(client));
      const pid = this.servingPid(extension);
      const target = [...debuggees].find(({ process }) => process.pid === pid) ?? [...debuggees].at(-1);
      if (target) void target.attach(client);
      else client.destroy();
    };
    const opening =
      this.#servers.length === 0
        ? Promise.resolve(this.first)
        : listen(portOf(this.first) + this.#servers.length, PORTS_TRIED);
    this.#servers.push(
      opening.then(
        (server) => {
          tell(['bold', 'Debugger'], ` ${LOOPBACK}:${portOf(server)} `, ['dim', `(${extension})`]);
          return server.removeAllListeners('connection').on('connection', accept);
        },
        (thrown: unknown) => {
          tell(['yellow', 'warning'], ` "${extension}" has no debugger: ${messageOf(thrown)}`);
          return undefined;
        },
      ),
    );
    return debuggees;
  }

  #passOver({ id, command }: LaunchSpec): void {
    if (this.#passedOver.has(id)) return;
    this.#passedOver.add(id);
    tell(
      ['yellow', 'warning'],
      ` "${id}" runs ${basename(command)}, and --debug reaches only what node runs itself.`,
    );
  }
}

/** Some systems install it as `nodejs`, `node-22` or `node22`. */
const isNode = ({ command }: LaunchSpec) => /^node(?:js)?(?:-?\d+)?(?:\.exe)?$/i.test(basename(command));

const portOf = (server: Server) => (server.address() as AddressInfo).port;

/** It turns connections away until it is given a listener. */
async function listen(port: number, tries: number): Promise<Server> {
  const server = createServer({ noDelay: true }, (client) => client.destroy());
  try {
    await once(server.listen(port, LOOPBACK), 'listening');
    return server;
  } catch (thrown) {
    if (tries > 1 && hasCode(thrown, 'EADDRINUSE')) return listen(port + 1, tries - 1);
    throw thrown;
  }
}
