import type { ErrorJson } from '../../src/base/errors.js';
import type { DebuggerState } from '../debugger/types.js';
import type { Command, ServerMessage, TraceHeader } from '../records.js';
import { upgraded } from '../upgrade.js';
import { append, emptyRecording, liveLimits, type Recording } from './model/recording.js';

/** What the page shows: a host through a socket, or a file. */
export interface Source {
  readonly status: 'connecting' | 'live' | 'lost' | 'refused' | 'host-stopped' | 'detached' | 'trace';
  readonly header?: TraceHeader;
  readonly readOnly: boolean;
  readonly problems: readonly string[];
  readonly recording: Recording;
  /** Whether the server is there to be asked. */
  readonly connected: boolean;
  /** Why a server that is there does not take this page. */
  readonly refusal?: string;
  /** The name of the file that was opened in the page. */
  readonly file?: string;
  /** Missing while the server has none, or is not there. */
  readonly debug?: DebuggerState;
}

type WithoutId<Each> = Each extends unknown ? Omit<Each, 'id'> : never;
export type Request = WithoutId<Command>;
export type Result =
  | { readonly ok: true; readonly value?: unknown }
  | { readonly ok: false; readonly error: Pick<ErrorJson, 'message' | 'hint'> };

/** The close code "try again later". */
const REFUSED = 1013;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5_000;

const unanswered: Result = {
  ok: false,
  error: {
    message: 'The connection was lost before the host answered.',
    hint: 'It may have acted all the same.',
  },
};

/** Keeps a socket to the server for as long as the page is open, and folds what comes. */
export class Connection {
  source: Source = {
    status: 'connecting',
    readOnly: true,
    problems: [],
    recording: emptyRecording,
    connected: false,
  };
  onChange = () => {};

  readonly #url: URL;
  readonly #waiting = new Map<number, (result: Result) => void>();
  #socket: WebSocket;
  #retryMs = FIRST_RETRY_MS;
  #nextId = 1;

  constructor(pageUrl: string) {
    this.#url = new URL('socket', pageUrl.replace(/^http/, 'ws'));
    this.#socket = this.#open();
  }

  /** The present, which stands still when there is no host. */
  now(): number {
    const { status, recording } = this.source;
    return Math.max(recording.lastAt, status === 'live' ? Date.now() : 0);
  }

  readonly send = (request: Request): Promise<Result> => {
    if (this.#socket.readyState !== WebSocket.OPEN) return Promise.resolve(unanswered);
    const id = this.#nextId++;
    this.#socket.send(JSON.stringify({ ...request, id }));
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  };

  #open(): WebSocket {
    const socket = new WebSocket(this.#url);
    socket.onmessage = ({ data }: MessageEvent<string>) => this.#receive(JSON.parse(data) as ServerMessage);
    socket.onclose = (event) => this.#closed(event);
    return socket;
  }

  #receive(message: ServerMessage): void {
    if (message.type === 'hello') {
      const { header, readOnly, problems } = message;
      const status = message.source === 'host' ? 'live' : 'trace';
      this.#retryMs = FIRST_RETRY_MS;
      this.#update({ status, header, readOnly, problems, recording: emptyRecording, connected: true });
    } else if (message.type === 'records') {
      const isFile = this.source.status === 'trace';
      const records = upgraded(this.source.header, message.records);
      const recording = append(this.source.recording, records, isFile ? undefined : liveLimits);
      this.#update({ recording, status: isFile ? 'trace' : (recording.end?.reason ?? 'live') });
    } else if (message.type === 'debugger') {
      this.#update({ debug: message.state });
    } else if (message.type === 'result') {
      this.#waiting.get(message.id)?.(message);
      this.#waiting.delete(message.id);
    }
  }

  #closed({ code, reason }: CloseEvent): void {
    for (const resolve of this.#waiting.values()) resolve(unanswered);
    this.#waiting.clear();
    const { status } = this.source;
    const isFinal = status === 'host-stopped' || status === 'detached' || status === 'trace';
    const news =
      code === REFUSED ? ({ status: 'refused', refusal: reason } as const) : ({ status: 'lost' } as const);
    this.#update({ connected: false, debug: undefined, ...(!isFinal && news) });
    if (isFinal) return;
    setTimeout(() => (this.#socket = this.#open()), this.#retryMs);
    this.#retryMs = Math.min(LONGEST_RETRY_MS, this.#retryMs * 2);
  }

  #update(changes: Partial<Source>): void {
    this.source = { ...this.source, ...changes };
    this.onChange();
  }
}
