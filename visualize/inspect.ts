import { NEVER } from 'rxjs';
import type { AnyActorRef } from 'xstate';
import { Debugger } from './debugger/debugger.js';
import { checkOptions, type InspectOptions, type RecordOptions, type ServeOptions } from './options.js';
import { Recorder, type AnyHost } from './recorder/recorder.js';
import type { TraceRecord } from './records.js';
import { commanderOf, refuseAll } from './server/commands.js';
import type { Feed } from './server/feed.js';
import { serve } from './server/server.js';
import { readTrace, writeTrace } from './trace-file.js';
import type { Trace } from './trace.js';

interface Closable {
  /** Lets go of the host and of the port. Safe to repeat. */
  close(this: void): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export interface Recording extends Closable {
  /** Records one of the host's own XState actors and its descendants, until it ends. */
  addActor(actor: AnyActorRef, name?: string): void;
  /** What is in the buffer now. Like `saveTrace`, it still works after `close()` and after the host has stopped. */
  trace(): Required<Trace>;
  saveTrace(path: string): Promise<void>;
}

export interface Inspector extends Recording {
  /** It holds the token: whoever has it sees the host, and may reload it. */
  readonly url: string;
}

export interface TraceInspector extends Closable {
  readonly url: string;
  /** What is wrong with the file. The page shows these too. */
  readonly problems: readonly string[];
}

/**
 * Records a host and serves the page that shows it. The host may be running already, or not yet. The page stays
 * up after the host has stopped, and keeps Node alive until `close()`.
 *
 * @example
 * const inspector = await inspect(host);
 * console.log(inspector.url);
 */
export async function inspect(host: AnyHost, options: InspectOptions = {}): Promise<Inspector> {
  checkOptions('inspect', options);
  const { readOnly = false } = options;
  const feed = new Recorder(host, options);
  const debug = readOnly ? undefined : new Debugger(host, feed);
  const commander = debug ? commanderOf(host, feed, debug) : refuseAll;
  try {
    const server = await serve(
      { feed, commander, debug, greeting: { source: 'host', readOnly, problems: [] } },
      options,
    );
    const recording = recordingOf(feed, () => server.close());
    // Before the recording ends, so that it shows the release.
    const close = () => (debug?.close(), recording.close());
    return { url: server.url, ...recording, ...closable(close) };
  } catch (error) {
    debug?.close();
    feed.end('detached');
    throw error;
  }
}

/** Records a host without opening a port. It never keeps Node alive. */
export function record(host: AnyHost, options: RecordOptions = {}): Recording {
  checkOptions('record', options);
  return recordingOf(new Recorder(host, options), async () => {});
}

/** Serves the page for a trace file, with no host. */
export async function inspectTrace(path: string, options: ServeOptions = {}): Promise<TraceInspector> {
  checkOptions('inspectTrace', options);
  const { header, records, problems } = await readTrace(path);
  const lines = records.map((it) => ({ seq: it.seq, at: it.at, text: JSON.stringify(it) }));
  const feed: Feed = {
    header,
    changes$: NEVER,
    all: () => lines,
    after(seq, count) {
      const start = lines.findLastIndex((line) => line.seq <= seq) + 1;
      return lines.slice(start, start + count);
    },
  };
  const greeting = { source: 'trace', readOnly: true, problems } as const;
  const server = await serve({ feed, commander: refuseAll, greeting }, options);
  return { url: server.url, problems, ...closable(() => server.close()) };
}

function recordingOf(recorder: Recorder, afterwards: () => Promise<void>): Recording {
  return {
    addActor: (actor, name) => recorder.addActor(actor, name),
    trace: () => ({
      header: recorder.header,
      records: recorder.all().map(({ text }) => JSON.parse(text) as TraceRecord),
      problems: [],
    }),
    saveTrace: (path) => writeTrace(path, recorder),
    ...closable(() => {
      recorder.end('detached');
      return afterwards();
    }),
  };
}

function closable(closeOnce: () => Promise<void>): Closable {
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= closeOnce());
  return { close, [Symbol.asyncDispose]: close };
}
