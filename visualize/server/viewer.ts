import type { RawData, WebSocket } from 'ws';
import { isForDebugger } from '../debugger/commands.js';
import type { Debugger } from '../debugger/debugger.js';
import type { ServerMessage } from '../records.js';
import type { Commander } from './commands.js';
import type { Feed } from './feed.js';

const RECORDS_PER_MESSAGE = 500;
const MESSAGE_LENGTH = 256 * 1024;
const COMMANDS_IN_FLIGHT = 16;
const HEARTBEAT_MS = 30_000;
/** For a page that has used the debugger: the host may be waiting for it. */
const DEBUGGING_HEARTBEAT_MS = 5_000;
const FAREWELL_MS = 2_000;

/**
 * One open page. It costs the host a place in the feed and one message: the next is not put together until
 * the last has left. A page that reads slowly misses what the buffer drops meanwhile, and gets a keyframe.
 */
export class Viewer {
  readonly closed: Promise<void>;
  #seq = 0;
  #isSending = false;
  #isLeaving = false;
  #isAlive = true;
  #commands = 0;
  #heartbeat = this.#beatEvery(HEARTBEAT_MS);
  #hasDebugged = false;
  #isDebuggerStale = true;

  constructor(
    private readonly socket: WebSocket,
    private readonly feed: Feed,
    private readonly commander: Commander,
    hello: ServerMessage,
    private readonly debug?: Debugger,
  ) {
    const subscription = feed.changes$.subscribe(() => this.#sendRecords());
    subscription.add(
      debug?.changes$.subscribe(() => {
        if (!this.#isDebuggerStale) setImmediate(() => this.#sendRecords());
        this.#isDebuggerStale = true;
      }),
    );
    this.closed = new Promise((resolve) =>
      socket.once('close', () => {
        subscription.unsubscribe();
        clearInterval(this.#heartbeat);
        if (this.#hasDebugged) debug?.reset();
        resolve();
      }),
    );
    // After an error, such as a message over the limit, the socket closes by itself.
    socket.on('error', () => {});
    socket.on('pong', () => (this.#isAlive = true));
    socket.on('message', (data) => void this.#obey(data));
    socket.send(JSON.stringify(hello));
    this.#sendRecords();
  }

  /** Sends what is left, if the page takes it soon. */
  async close(): Promise<void> {
    this.#isLeaving = true;
    const timer = setTimeout(() => this.socket.terminate(), FAREWELL_MS);
    this.#sendRecords();
    await this.closed;
    clearTimeout(timer);
  }

  #sendRecords(): void {
    if (this.#isSending || this.socket.readyState !== this.socket.OPEN) return;
    if (this.debug && this.#isDebuggerStale) {
      this.#isDebuggerStale = false;
      return this.#send(
        JSON.stringify({ type: 'debugger', state: this.debug.state() } satisfies ServerMessage),
      );
    }
    const texts: string[] = [];
    let length = 0;
    for (const { seq, text } of this.feed.after(this.#seq, RECORDS_PER_MESSAGE)) {
      texts.push(text);
      this.#seq = seq;
      if ((length += text.length) >= MESSAGE_LENGTH) break;
    }
    if (texts.length === 0) {
      if (this.#isLeaving) this.socket.close(1001, 'The inspector was closed.');
      return;
    }
    this.#send(`{"type":"records","records":[${texts.join(',')}]}`);
  }

  #send(message: string): void {
    this.#isSending = true;
    // Waiting a turn lets the host's own work in between the messages of a long backlog.
    this.socket.send(message, () =>
      setImmediate(() => {
        this.#isSending = false;
        this.#sendRecords();
      }),
    );
  }

  async #obey(data: RawData): Promise<void> {
    const { socket } = this;
    if (this.#isLeaving || socket.readyState !== socket.OPEN) return;
    const command = parseCommand(data);
    if (!command) return socket.close(1008, 'A command is a JSON object with a numeric id.');
    // A command counts until its result has left, so a page that asks and never reads is bounded too.
    if (++this.#commands > COMMANDS_IN_FLIGHT) return socket.close(1008, 'Too many commands at once.');
    if (this.debug && !this.#hasDebugged && isForDebugger(command)) {
      this.#hasDebugged = true;
      clearInterval(this.#heartbeat);
      this.#heartbeat = this.#beatEvery(DEBUGGING_HEARTBEAT_MS);
    }
    socket.send(JSON.stringify(await this.commander(command)), () => this.#commands--);
  }

  /** After the sockets have been read: a pong may have waited behind a stall of the host's thread. */
  #beatEvery(ms: number): NodeJS.Timeout {
    return setInterval(() => setImmediate(() => this.#checkPulse()), ms).unref();
  }

  #checkPulse(): void {
    if (!this.#isAlive) return this.socket.terminate();
    this.#isAlive = false;
    this.socket.ping();
  }
}

function parseCommand(data: RawData): { id: number } | undefined {
  try {
    const message = JSON.parse((data as Buffer).toString()) as { id: number };
    return Number.isFinite(message.id) ? message : undefined;
  } catch {
    return undefined;
  }
}
