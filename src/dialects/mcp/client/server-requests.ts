import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PillionError } from '../../../base/errors.js';
import type { Link, ServiceRequest } from '../../../ports/connector.js';
import type { Work } from '../../../ports/work.js';
import { elicit, type Answer } from './elicitation.js';
import { objectIn, present, type Json } from './wire.js';

/** What the host has for a server that asks. */
export interface Offered {
  readonly roots: readonly string[] | undefined;
  readonly samples: boolean;
  readonly asksPeople: boolean;
  /** It serves MCP clients, to whom a request can be passed on. */
  readonly hasClients: boolean;
}

/** For whom a server asks. */
export type Cause = Pick<ServiceRequest, 'scope' | 'causes' | 'isGuess' | 'signal'>;

const CAPABILITY_OF = new Map([
  ['elicitation/create', 'elicitation'],
  ['sampling/createMessage', 'sampling'],
  ['roots/list', 'roots'],
]);

export const isForClient = (method: string) => CAPABILITY_OF.has(method);

/** Answers what a server asks of its client: by the host's own means, or by the MCP client whose call it serves. */
export class ServerRequests {
  /** Until its first offer a server has no place in a generation, and so can reach nobody. */
  isDuringSetup = true;
  /** For the whole session. A client's roots are left out: they would become those of every caller. */
  readonly declared: Json;
  readonly #hostsOwn: Json;

  constructor(
    private readonly link: Link,
    private readonly offered: Offered,
    private readonly closed: AbortSignal,
  ) {
    const { roots, samples, asksPeople, hasClients } = offered;
    this.#hostsOwn = { ...(roots && { roots: {} }), ...(samples && { sampling: {} }) };
    this.declared = {
      ...((asksPeople || hasClients) && { elicitation: { form: {}, url: {} } }),
      ...(hasClients && { sampling: {} }),
      ...this.#hostsOwn,
    };
  }

  /** For one request to a stateless server. */
  async capabilitiesFor(work: Work | undefined): Promise<Json> {
    const client = await this.#clientOf(this.#causeOf(work));
    const { elicitation, sampling, roots } = client ?? {
      elicitation: this.offered.asksPeople ? this.declared.elicitation : undefined,
    };
    return { ...present({ elicitation, sampling, roots }), ...this.#hostsOwn };
  }

  answerRound(requests: Json, work: Work | undefined): Promise<Json> {
    return this.answer(requests, this.#causeOf(work));
  }

  /** Gives the results by the keys of the requests. A client gets all of its share at once. */
  async answer(requests: Json, cause: Cause): Promise<Json> {
    const asked = Object.entries(requests).map(([key, request]) => {
      const { method, params } = objectIn(request);
      return { key, method: String(method), params: objectIn(params) };
    });
    const others = asked.filter(({ method }) => !this.#hostsOwn[CAPABILITY_OF.get(method) ?? '']);
    const passed = others.length > 0 && (await this.#clientOf(cause)) ? others : [];
    const share = Object.fromEntries(passed.map(({ key, ...request }) => [key, request]));
    const answers = passed.length > 0 ? Object.entries(await this.#call('client', 'ask', share, cause)) : [];
    for (const { key, method, params } of asked.filter((it) => !passed.includes(it)))
      answers.push([key, await this.#answerItself(method, params, cause)]);
    return Object.fromEntries(answers);
  }

  async #answerItself(method: string, params: Json, cause: Cause): Promise<Json> {
    const { roots, samples } = this.offered;
    if (method === 'roots/list' && roots)
      return { roots: roots.map((path) => ({ uri: pathToFileURL(path).href, name: basename(path) })) };
    if (method === 'sampling/createMessage' && samples && !this.isDuringSetup)
      return this.#call('sampling', 'createMessage', params, cause);
    if (method === 'elicitation/create' && !this.isDuringSetup)
      return elicit(params, (question) => this.#call('ui', 'ask', question, cause) as Promise<Answer>);

    const { id: extension } = this.link.extension;
    const capability = CAPABILITY_OF.get(method);
    throw new PillionError('FEATURE_UNAVAILABLE', {
      extension,
      message: `"${extension}" asked for ${this.link.clean(method)}, which this host does not offer${this.isDuringSetup ? ' to a server that is starting' : ''}.`,
      hint: 'A host offers sampling and roots by its `mcp` option, and questions by `ui.ask`.',
      details: capability === undefined ? undefined : { requiredCapabilities: { [capability]: {} } },
    });
  }

  /** The capabilities of the MCP client that is the cause, if one is. */
  async #clientOf(cause: Cause): Promise<Json | undefined> {
    if (!this.offered.hasClients || this.isDuringSetup || cause.causes.length === 0) return undefined;
    return (await this.#call('client', 'describe', {}, cause)).capabilities as Json | undefined;
  }

  #causeOf(work: Work | undefined): Cause {
    return { scope: work?.call.scope, causes: work ? [work] : [], signal: this.closed };
  }

  #call(service: string, method: string, params: object, cause: Cause): Promise<Json> {
    return this.link.callService({ service, method, params, ...cause }) as Promise<Json>;
  }
}
