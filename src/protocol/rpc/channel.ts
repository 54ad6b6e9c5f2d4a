import { setMaxListeners } from 'node:events';
import { keepLatest } from '../../base/collections.js';
import { PillionError } from '../../base/errors.js';
import { formatBytes, wireLimits } from '../../base/limits.js';
import type { StdioLink } from './stdio-peer.js';
import { IN_A_SANDBOX } from '../../ports/sandbox.js';
import type { Span } from '../../ports/spans.js';
import type { Work } from '../../ports/work.js';
import { Connection, type ConnectionPeer } from './connection.js';
import { answerIdIn, type InvalidFrame } from './envelope.js';
import { spoiltAnswer, STRAY_HINT, violation } from './faults.js';
import { SendQueue, type QueuedRequest } from './send-queue.js';
import { WireError, type WireErrorJson } from './wire-errors.js';

const GIVEN_UP_REMEMBERED = 1024;

/** What sets one dialect's JSON-RPC apart from another's. */
export interface Wire extends Omit<
  ConnectionPeer,
  'extension' | 'budget' | 'answered' | 'invalid' | 'broken'
> {
  /** The error code of a peer that had no place for a request. Such a request is sent again. */
  readonly busyCode?: number;
  /** Reads an error that the peer answered with. `text` is cleaned by the channel, and `details` is not. */
  explain(error: WireError): { text: string; details?: object; code?: 'CALL_TIMEOUT' };
  /** Tells the peer that the host has given a request up. Either way, a late answer is dropped. */
  cancel?(id: number): void;
}

/** A dialect's calls to one process: each request is tied to its work, and each fault is a `PillionError`. */
export class Channel {
  readonly extension: string;
  readonly connection: Connection;
  readonly queue: SendQueue;
  /** The work that the peer is doing, by the id of the request that began it. A stream's outlasts the answer. */
  readonly works = new Map<number, Work>();
  /** The latest requests that the host gave up on. What the peer sends for one may cross the cancel. */
  readonly givenUp = new Set<number>();
  /** Whether the peer says for which scope it calls the host. If not, the scopes that it serves are noted for a guess. */
  namesScopes = false;
  /** Work whose answer may have been in a line that could not be read. */
  readonly #spoilt = new WeakSet<Work>();
  /** Of followed work that waits for a place at the peer. */
  readonly #waits = new WeakMap<Work, Span>();
  readonly #closing = new AbortController();

  constructor(
    readonly link: StdioLink,
    private readonly wire: Wire,
  ) {
    this.extension = link.extension.id;
    setMaxListeners(wireLimits.concurrentRequests, this.closed);
    this.connection = new Connection(link.pipes, {
      ...wire,
      extension: this.extension,
      budget: link.sidecar.budget,
      answered: (id, error) => this.#noteAnswer(id, error),
      invalid: (frame, line) => this.#reportInvalid(frame, line),
      broken: (cause) => link.broken(cause === 'frame-too-large' ? this.#frameTooLarge() : undefined),
    });
    this.queue = new SendQueue(this.connection, this.extension, wire.busyCode);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Resolves to the result, unchecked. @param what As in `"guard" failed at <what>`. */
  async request(method: string, paramsJson: string, what: string, work?: Work): Promise<unknown> {
    let id = 0;
    const request = this.queue.request(method, paramsJson, (attempt) => {
      if (work) this.track(work, attempt, id);
      id = attempt;
      if (work?.call.span) this.#waits.get(work)?.end();
    });
    if (work?.call.span && request.id === undefined) this.#beginWait(work);
    if (work) work.onAbandon = (error) => this.#abandon(request, what, error);
    try {
      return await request.answer;
    } catch (thrown) {
      throw this.failure(thrown, what);
    } finally {
      this.link.scopes.noteOutcome(work?.call.scope);
      this.works.delete(id);
    }
  }

  /** For what may be lost without harm: a connection that cannot take it is failing anyway. */
  notify(method: string, params: object): void {
    this.queue.notify(method, JSON.stringify(params)).catch((error: PillionError) => {
      if (!this.closed.aborted) this.link.warn(error);
    });
  }

  close(error: PillionError): void {
    this.queue.close(error);
    this.connection.close(error);
    this.#closing.abort(error);
  }

  /** @param refusedId The id of the attempt before this one, or 0. */
  track(work: Work, id: number, refusedId: number): void {
    this.works.delete(refusedId);
    this.works.set(id, work);
    if (!this.namesScopes) this.link.scopes.note(work.call.scope);
  }

  noteGivenUp(id: number): void {
    this.link.scopes.noteUnseenWork(this.works.get(id)?.call.scope);
    keepLatest(this.givenUp.add(id), GIVEN_UP_REMEMBERED);
  }

  /** What a request of the queue was rejected with, as its caller hears of it. */
  failure(thrown: unknown, what: string): PillionError {
    if (!(thrown instanceof WireError)) return thrown as PillionError;
    const { extension } = this;
    const { code = 'EXTENSION_ERROR', text, details } = this.wire.explain(thrown);
    return new PillionError(code, {
      extension,
      message: `"${extension}" failed at ${what}: ${this.link.clean(text)}`,
      hint: `The error is the extension's own. ${this.link.sandbox ? IN_A_SANDBOX : 'Its stderr may have the stack.'}`,
      details: { wireCode: thrown.code, ...details },
    });
  }

  #abandon(request: QueuedRequest, what: string, error: PillionError): void {
    const { id } = request;
    if (id === undefined)
      return void request.abandon(error.code === 'CALL_TIMEOUT' ? this.#busy(what) : error);
    const work = this.works.get(id);
    const isSpoilt = error.code === 'CALL_TIMEOUT' && work && this.#spoilt.has(work);
    this.noteGivenUp(id);
    if (request.abandon(isSpoilt ? spoiltAnswer(error) : error)) this.wire.cancel?.(id);
  }

  #noteAnswer(id: number, error: WireErrorJson | undefined): void {
    const work = this.works.get(id);
    if (error && error.code === this.wire.busyCode) return work && this.#beginWait(work);
    if (work ? !work.isProbe : this.givenUp.has(id)) this.link.noteProgress();
  }

  /** Only until its next attempt: a span for each of those could be thousands. */
  #beginWait(work: Work): void {
    const { span } = work.call;
    if (span && !this.#waits.has(work)) this.#waits.set(work, span.wait('queue', this.link.sidecar));
  }

  #busy(what: string): PillionError {
    const { extension } = this;
    return new PillionError('EXTENSION_BUSY', {
      extension,
      message: `"${extension}" was too busy to take ${what} within the call's time.`,
      hint: 'It has not seen the call. Make fewer at once, or give them more time.',
    });
  }

  #reportInvalid({ intent, id, problem }: InvalidFrame, line: string): void {
    const { link } = this;
    if (intent === 'stray') {
      // After other text it may only be a copy that was printed, so the call waits on.
      const work = this.works.get(answerIdIn(line.slice(line.indexOf('{'))) ?? 0);
      if (work) this.#spoilt.add(work);
      return link.log({ source: 'stdout', level: 'warn', message: line, hint: STRAY_HINT });
    }
    const hint = 'Send JSON-RPC 2.0 in UTF-8, one object on each line, with numbers that a double can carry.';
    const error = violation(link, `it sent an invalid frame: ${problem}`, hint);
    // Whoever waits for this answer hears of it now, not at the timeout.
    if (intent !== 'answer' || typeof id !== 'number' || !this.connection.abandon(id, error))
      link.warn(error);
  }

  #frameTooLarge(): PillionError {
    const { extension } = this;
    const limit = this.wire.frameBytes;
    return new PillionError('FRAME_TOO_LARGE', {
      extension,
      message: `"${extension}" sent a frame over the limit of ${formatBytes(limit)} (${limit} bytes).`,
      hint: 'End every message with a newline, and send large data in parts or as a file.',
    });
  }
}
