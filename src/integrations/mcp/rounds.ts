import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  CLIENT_CAPABILITIES_META_KEY,
  isSpecType,
  ProtocolError,
  ProtocolErrorCode,
  type ClientCapabilities,
  type InputRequests,
  type InputRequiredResult,
} from '@modelcontextprotocol/server';
import { onAbort, unlessAborted } from '../../base/signals.js';
import type { ClientRequest } from '../../contract/client-service.js';
import type { Answers, Caller, Leg, LogMessage, Requests } from './caller.js';
import { mcpLimits } from './limits.js';

const isAnswerTo = {
  'elicitation/create': isSpecType.ElicitResult,
  'sampling/createMessage': isSpecType.CreateMessageResultWithTools,
  'roots/list': isSpecType.ListRootsResult,
};

interface OpenRequest {
  readonly request: ClientRequest;
  readonly answer: (answer: Answers[string]) => void;
}

/**
 * One call of a client of the stateless protocol, from 2026-07-28. That client is asked by an `input_required` result,
 * and repeats its request with the answers. The call itself runs once, and waits here in between.
 */
export class Rounds implements Caller {
  capabilities: ClientCapabilities = {};
  /** The request that waits for a result, if one does. */
  leg: Leg | undefined;
  readonly #controller = new AbortController();
  readonly #open = new Map<string, OpenRequest>();
  /** Answers that came with the first request, before they were asked for. */
  readonly #early: Map<string, unknown>;
  #outcome: Promise<object> | undefined;
  #endRound: (() => void) | undefined;

  /** @param subject What each of its requests must ask for. */
  constructor(
    first: Leg,
    readonly subject: unknown,
    private readonly run: (rounds: Rounds, signal: AbortSignal) => Promise<object>,
  ) {
    this.#early = new Map(Object.entries(first.inputResponses ?? {}));
  }

  /** Gives the call's result, or nothing as soon as the client has to be asked. */
  async next(leg: Leg): Promise<object | undefined> {
    this.leg = leg;
    this.capabilities = capabilitiesOf(leg);
    for (const [key, answer] of Object.entries(leg.inputResponses ?? {})) this.#answer(key, answer);
    if (this.#open.size > 0) return (this.leg = undefined);
    const unlisten = onAbort(leg.signal, () => this.abort(leg.signal.reason));
    if (leg.signal.aborted) this.abort(leg.signal.reason);
    try {
      return await new Promise((resolve, reject) => {
        this.#endRound = () => resolve(undefined);
        (this.#outcome ??= this.run(this, this.#controller.signal)).then(resolve, reject);
      });
    } finally {
      unlisten();
      this.leg = this.#endRound = undefined;
    }
  }

  get inputRequests(): InputRequests {
    return Object.fromEntries([...this.#open].map(([key, { request }]) => [key, request])) as InputRequests;
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  async ask(requests: Requests, signal: AbortSignal): Promise<Answers> {
    signal.throwIfAborted();
    const keys: string[] = [];
    const answers = Object.entries(requests).map(async ([name, request]) => {
      const key = this.#open.has(name) ? `${name}-${randomUUID()}` : name;
      keys.push(key);
      const answered = new Promise((answer) => this.#open.set(key, { request, answer }));
      this.#answer(key, this.#early.get(key));
      this.#early.delete(key);
      return [name, await answered];
    });
    if (this.#open.size > 0) this.#endRound?.();
    try {
      return Object.fromEntries(await unlessAborted(signal, () => Promise.all(answers)));
    } catch (thrown) {
      for (const key of keys) this.#open.delete(key);
      throw thrown;
    }
  }

  log({ level, data, logger }: LogMessage) {
    return this.leg?.log(level, data, logger);
  }

  /** What is no answer to that request leaves it open, so it is asked again. */
  #answer(key: string, answer: unknown): void {
    const open = this.#open.get(key);
    if (!open || !isAnswerTo[open.request.method](answer)) return;
    this.#open.delete(key);
    open.answer(answer as Answers[string]);
  }
}

function capabilitiesOf({ envelope }: Leg): ClientCapabilities {
  return (envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY] ?? {};
}

/** The calls that wait for their clients' answers. Each is known by a `requestState` that is random, and good once. */
export class ParkedCalls {
  readonly #byState = new Map<string, { readonly rounds: Rounds; readonly timer: NodeJS.Timeout }>();

  park(rounds: Rounds): InputRequiredResult {
    // A client that gives a call up does not say so, and the oldest is the likeliest to be such a one.
    const [oldest] = this.#byState.keys();
    if (this.#byState.size >= mcpLimits.parkedCalls) this.#drop(oldest!, 'too many calls wait for an answer');
    const requestState = randomUUID();
    const timer = setTimeout(
      () => this.#drop(requestState, 'the client has not answered'),
      mcpLimits.answerMs,
    );
    this.#byState.set(requestState, { rounds, timer });
    return { resultType: 'input_required', inputRequests: rounds.inputRequests, requestState };
  }

  resume(state: string, subject: unknown): Rounds {
    if (isDeepStrictEqual(this.#byState.get(state)?.rounds.subject, subject)) return this.#take(state);
    const message =
      'The requestState is not that of this request, has been used, or has expired. Make the call anew.';
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
  }

  close(): void {
    for (const state of this.#byState.keys()) this.#drop(state, 'the server has closed');
  }

  #drop(state: string, why: string): void {
    this.#take(state).abort(new Error(why));
  }

  #take(state: string): Rounds {
    const { rounds, timer } = this.#byState.get(state)!;
    clearTimeout(timer);
    this.#byState.delete(state);
    return rounds;
  }
}
