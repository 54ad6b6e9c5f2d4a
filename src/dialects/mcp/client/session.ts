import { readFileSync } from 'node:fs';
import { firstValueFrom } from 'rxjs';
import { attempt, PillionError } from '../../../base/errors.js';
import { isRecord } from '../../../base/json.js';
import { ownFile } from '../../../base/own-file.js';
import { after } from '../../../base/timer.js';
import type { Work } from '../../../ports/work.js';
import { violation } from '../../../protocol/rpc/faults.js';
import { WireError } from '../../../protocol/rpc/wire-errors.js';
import { RELAY_ERROR } from '../remote/relay-wire.js';
import { codeOf, type McpChannel } from './channel.js';
import type { ServerRequests } from './server-requests.js';
import { mcpCodes, NEW_REVISION, objectIn, OLD_REVISIONS, type Json } from './wire.js';

const ownPackage = attempt(() => JSON.parse(readFileSync(ownFile('package.json')!, 'utf8')) as Json);
const clientInfo = { name: 'pillion', version: ownPackage?.version ?? '0.0.0' };
const MOST_ROUNDS = 100;
/** A server that asks for nothing, and only wants the request again, is not hurried. */
const EMPTY_ROUND_MS = 250;
const RENEWAL_MS = { first: 250, longest: 30_000 };

/** Requests to one server, in whichever era it has: with a handshake, or stateless. */
export class Session {
  isStateless = false;
  /** The server's. */
  capabilities: Json = {};

  constructor(
    readonly channel: McpChannel,
    private readonly requests: ServerRequests,
  ) {}

  /** @param probes Whether to try the stateless era first. Some old servers on stdio exit at a method that they lack. */
  async open(probes: boolean): Promise<void> {
    if (probes && (await this.#probe())) return;
    const params = { protocolVersion: OLD_REVISIONS[0], capabilities: this.requests.declared, clientInfo };
    const answer = await this.request('initialize', params, 'the handshake').catch((refusal: unknown) =>
      this.#discover(refusal),
    );
    this.capabilities = objectIn(answer.capabilities);
    if (this.isStateless) return;
    if (!OLD_REVISIONS.includes(answer.protocolVersion as string))
      throw this.#unknown(answer.protocolVersion);
    this.channel.notify('notifications/initialized', {});
    if (this.capabilities.logging) this.tell('logging/setLevel', { level: 'debug' });
  }

  request(method: string, params: Json, what: string, work?: Work): Promise<Json> {
    return this.requestJson(method, JSON.stringify(params), what, work);
  }

  /** A request whose outcome makes no difference. */
  tell(method: string, params: Json): void {
    this.request(method, params, method).catch(() => {});
  }

  /** Gives the final result, after any rounds in which the server asks for input. */
  async requestJson(method: string, json: string, what: string, work?: Work, meta?: Json): Promise<Json> {
    const { link } = this.channel;
    const envelope = this.isStateless ? this.#envelope(await this.requests.capabilitiesFor(work)) : undefined;
    const _meta = (envelope ?? meta) && { ...envelope, ...meta };
    let added: Json | undefined = _meta && { _meta };
    for (let round = 0; round < MOST_ROUNDS; round++) {
      if (work?.failure) throw work.failure;
      const result = await this.channel.request(method, joined(json, added), what, work);
      if (!isRecord(result))
        throw violation(link, `its answer to ${what} is not an object`, 'Answer as MCP describes.');
      if (result.resultType !== 'input_required') return result;
      const inputResponses = await unlessAbandoned(this.#inputFor(result, work), work);
      added = { _meta, inputResponses, requestState: result.requestState };
    }
    const { extension } = this.channel;
    throw new PillionError('LIMIT_EXCEEDED', {
      extension,
      message: `"${extension}" asked for input ${MOST_ROUNDS} times at ${what}, and gave no result.`,
      hint: 'Check that the server reads "inputResponses" and "requestState".',
    });
  }

  /** Keeps a stateless server's `subscriptions/listen` open, until what it returns is called. */
  listen(notifications: Json): () => void {
    const { channel } = this;
    const { clock } = channel.link;
    const json = JSON.stringify({ notifications, _meta: this.#envelope(this.requests.declared) });
    let pauseMs = RENEWAL_MS.first;
    let end = () => {};
    const open = () => {
      const began = clock.now();
      const request = channel.queue.request('subscriptions/listen', json, () => {});
      end = () => {
        const { id } = request;
        if (request.abandon(new Error('It is not wanted any more.')) && id !== undefined) channel.cancel(id);
      };
      const renew = () => {
        if (clock.now() - began > RENEWAL_MS.longest) pauseMs = RENEWAL_MS.first;
        const timer = clock.setTimeout(open, pauseMs);
        pauseMs = Math.min(2 * pauseMs, RENEWAL_MS.longest);
        end = () => clock.clearTimeout(timer);
      };
      request.answer.then(renew, (error: unknown) => {
        if (error instanceof WireError && error.code !== mcpCodes.methodNotFound) renew();
      });
    };
    open();
    return () => end();
  }

  /** Whatever goes wrong here, the handshake meets again and reports. So this asks for no sign-in. */
  async #probe(mayRepeat = true): Promise<boolean> {
    this.isStateless = true;
    const meta = { 'io.modelcontextprotocol/clientCapabilities': {} };
    try {
      const answer = await this.requestJson('server/discover', '{}', 'the handshake', undefined, meta);
      this.capabilities = objectIn(answer.capabilities);
      return (this.isStateless = [answer.supportedVersions].flat().includes(NEW_REVISION));
    } catch (error) {
      if (mayRepeat && codeOf(error) === mcpCodes.unsupportedVersion) return this.#probe(false);
      return (this.isStateless = false);
    }
  }

  async #discover(refusal: unknown): Promise<Json> {
    const { status } = (refusal as PillionError).details ?? {};
    const code = codeOf(refusal);
    if (code === undefined || (code === RELAY_ERROR && status !== 400)) throw refusal;
    this.isStateless = true;
    const answer = await this.request('server/discover', {}, 'the handshake').catch((error: unknown) => {
      const isNew = code === mcpCodes.unsupportedVersion && codeOf(error) !== mcpCodes.methodNotFound;
      // A server may refuse a request that it cannot read before it asks who sent it.
      throw isNew || (error as PillionError).details?.reason === 'sign-in' ? error : refusal;
    });
    const { supportedVersions: revisions } = answer;
    if (!Array.isArray(revisions)) throw refusal;
    if (!revisions.includes(NEW_REVISION)) throw this.#unknown(revisions);
    return answer;
  }

  #envelope(capabilities: Json): Json {
    return {
      'io.modelcontextprotocol/protocolVersion': NEW_REVISION,
      'io.modelcontextprotocol/clientCapabilities': capabilities,
      'io.modelcontextprotocol/clientInfo': clientInfo,
      'io.modelcontextprotocol/logLevel': 'debug',
    };
  }

  async #inputFor(result: Json, work: Work | undefined): Promise<Json | undefined> {
    const asked = objectIn(result.inputRequests);
    if (Object.keys(asked).length > 0) return this.requests.answerRound(asked, work);
    await firstValueFrom(after(EMPTY_ROUND_MS, this.channel.link.clock));
    return undefined;
  }

  #unknown(revision: unknown): PillionError {
    const { extension, link } = this.channel;
    const known = [NEW_REVISION, ...OLD_REVISIONS].join(', ');
    return new PillionError('HANDSHAKE_FAILED', {
      extension,
      message: `"${extension}" speaks MCP ${link.clean(JSON.stringify(revision ?? null))}, and Pillion speaks ${known}.`,
      hint: 'Update whichever of the two is older.',
    });
  }
}

/** One object with the members of both. The first stays text, since it may be large. */
function joined(json: string, more: Json | undefined): string {
  const added = JSON.stringify(more ?? {});
  if (added === '{}') return json;
  return json === '{}' ? added : `${json.slice(0, -1)},${added.slice(1)}`;
}

function unlessAbandoned<T>(pending: Promise<T>, work: Work | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    pending.then(resolve, reject);
    if (work?.failure) reject(work.failure);
    else if (work) work.onAbandon = reject;
  });
}
