import { connect, type Socket } from 'node:net';
import { pipeline, Transform, type Readable } from 'node:stream';
import type { SidecarProcess } from '../../actors/process/launcher.js';

export const LOOPBACK = '127.0.0.1';

/** What Node writes to stderr about its debugger. It names a port that a person is not to use. */
const NODE_NOTICE =
  /(?:Debugger (?:listening on|ending on) ws:\/\/[\d.]+:(\d+)\S*|For help, see: https:\/\/nodejs\.org\S*|Debugger attached\.|(Waiting for the debugger to disconnect)\.\.\.)\r?\n/g;
/** A server's frames are plain text, and within a JSON string these quotes would be escaped. */
const PAUSE_EVENT = /\{"method":"Debugger\.(paused|resumed)"/g;
const LONGEST_EVENT = '{"method":"Debugger.resumed"'.length;

/** Hears, for each connection of a debugger, whether that holds the process. */
export type PauseListener = (connection: object, isPaused: boolean) => void;

/** One Node process whose debugger listens on a port of its own choice. */
export class Debuggee {
  /** The process's, without Node's notices. */
  readonly stderr: Readable;
  /** Nothing, if it has ended without one. */
  readonly #port: Promise<number | undefined>;
  readonly #connections = new Set<Socket>();

  constructor(
    readonly process: SidecarProcess,
    private readonly onPause: PauseListener,
  ) {
    let found!: (port?: number) => void;
    this.#port = new Promise((resolve) => (found = resolve));
    void process.exited.then(() => found());
    const notice = (_: string, port?: string, isExiting?: string) => {
      if (port) found(Number(port));
      // Node would wait for good, and the host could neither replace nor restart it.
      if (isExiting) this.detach();
      return '';
    };
    const filter = new Transform({
      // Node writes each notice in one piece.
      transform: (chunk: Buffer, _, done) =>
        done(null, Buffer.from(chunk.toString('latin1').replace(NODE_NOTICE, notice), 'latin1')),
    });
    this.stderr = pipeline(process.stderr, filter, () => {});
  }

  /** Passes bytes both ways, unchanged: Node itself checks the `Host` header and the session's id. */
  async attach(client: Socket): Promise<void> {
    const port = await this.#port;
    if (port === undefined || client.destroyed) return void client.destroy();
    const upstream = connect({ port, host: LOOPBACK, noDelay: true });
    this.#connections.add(upstream);
    let rest = '';
    upstream.on('data', (chunk: Buffer) => {
      const text = rest + chunk.toString('latin1');
      const last = [...text.matchAll(PAUSE_EVENT)].at(-1);
      if (last) this.onPause(upstream, last[1] === 'paused');
      rest = text.slice(-LONGEST_EVENT);
    });
    upstream.on('close', () => {
      this.#connections.delete(upstream);
      this.onPause(upstream, false);
    });
    pipeline(client, upstream, client, () => {});
  }

  /** A process that stands at a breakpoint then runs on. */
  detach(): void {
    for (const connection of this.#connections) connection.destroy();
  }
}
