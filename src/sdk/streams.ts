import { isBareText } from '../protocol/v2/bare-text.js';
import type { ParamsOf } from '../protocol/v2/methods.js';
import { suggest } from '../base/suggest.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import type { Call } from './call.js';
import { CallContext } from './context.js';
import type { OperationHandler } from './contributions.js';
import { describeFailure, printFailure, redact, runAndReport, warn } from './failures.js';
import type { HostLink } from './host-link.js';
import { loadSchemas } from './load-schemas.js';
import { BatchingOutlet, Outlet } from './outlet.js';
import { PacedOutlet, BurstPacer } from './paced-outlet.js';
import type { Provider } from './types.js';
import { nextTurn } from './waiting.js';

type OpenParams = ParamsOf<'extension/provider/stream/open'>;
type Ending = Omit<ParamsOf<'extension/provider/stream/end'>, 'streamId' | 'lastSeq'>;

/** How long a generator that never really waits may run before stdin and stdout get a turn. */
const TURN_MS = 4;

interface Source {
  readonly name: string;
  readonly isModel: boolean;
  begin(): unknown;
}

interface Stream {
  readonly streamId: string;
  readonly source: Source;
  readonly call: Call;
  readonly outlet: Outlet;
  chunks?: AsyncIterator<unknown>;
}

/** The open streams of an extension's providers and contributions. Each is ended exactly once. */
export class Streams {
  readonly #open = new Map<string, Stream>();
  readonly #cleanups = new Set<Promise<void>>();
  readonly #pacer: BurstPacer;

  /** @param providers By their whole ref. */
  constructor(
    private readonly host: HostLink,
    private readonly providers: ReadonlyMap<string, Provider>,
  ) {
    this.#pacer = new BurstPacer(host.connection);
  }

  /** Nothing is sent before the caller has answered the request. */
  open(params: OpenParams, call: Call): void {
    const { streamId, providerRef, seqBase, credit } = params;
    const provider = this.providers.get(providerRef);
    if (!provider) {
      const advice = suggest(providerRef, this.providers.keys());
      throw WireError.of('provider_failed', `There is no model "${providerRef}". ${advice}`);
    }
    const ctx = Object.assign(new CallContext(call), { model: params.model, effort: params.effort });
    const source = { name: providerRef, begin: () => provider.stream(params.request, ctx), isModel: true };
    this.#begin(streamId, source, call, seqBase, credit);
  }

  /** The same for an operation of a contribution, whose items the host checks. */
  openItems(params: ParamsOf<'pillion/invoke/stream'>, handler: OperationHandler, call: Call): void {
    const { streamId, kind, id, input, credit } = params;
    const begin = () => handler(input, new CallContext(call));
    this.#begin(streamId, { name: `${kind}/${id}`, begin, isModel: false }, call, 1, credit);
  }

  #begin(streamId: string, source: Source, call: Call, seqBase: number, credit: number | undefined): void {
    if (this.#open.has(streamId)) {
      throw WireError.of('protocol_error', `The stream "${streamId}" is open already.`);
    }
    const { connection, plain, features } = this.host;
    const outlet = plain
      ? new PacedOutlet(this.#pacer, connection, streamId, seqBase)
      : new (features.has('batch') ? BatchingOutlet : Outlet)(connection, streamId, seqBase, credit);
    const stream = { streamId, source, call, outlet };
    this.#open.set(streamId, stream);
    queueMicrotask(() => void this.#run(stream));
  }

  grant(streamId: string, bytes: number): void {
    this.#open.get(streamId)?.outlet.grant(bytes);
  }

  /** False if there is no such stream. */
  cancel(streamId: string, why: string): boolean {
    const stream = this.#open.get(streamId);
    if (!stream) return false;
    this.#end(stream, { interrupted: true });
    stream.call.abort(why);
    this.#cleanUp(stream);
    return true;
  }

  /** Resolves when the `finally` of every generator has run. */
  async cancelAll(why: string): Promise<void> {
    for (const streamId of this.#open.keys()) this.cancel(streamId, why);
    await Promise.all(this.#cleanups);
  }

  async #run(stream: Stream): Promise<void> {
    const { call, outlet, source } = stream;
    const failed = (thrown: unknown): Ending => {
      // A generator that throws because it was cancelled has done as it was asked.
      if (!call.aborted) printFailure(`The stream of "${source.name}"`, thrown);
      return { error: describeFailure(thrown) };
    };
    let ending = await pump(stream, this.host.features.has('request')).catch(failed);
    ending = await outlet.flush().then(
      () => ending,
      (thrown) => (ending.error === undefined ? failed(thrown) : ending),
    );
    if (call.aborted) return;
    this.#end(stream, ending);
    if (ending.error === undefined) return;
    call.abort('The stream has failed.');
    this.#cleanUp(stream);
  }

  #end({ streamId, outlet }: Stream, ending: Ending): void {
    this.#open.delete(streamId);
    outlet.close();
    const params = { streamId, lastSeq: outlet.lastSeq, ...ending };
    this.host.connection.notify('extension/provider/stream/end', params);
  }

  #cleanUp({ chunks, source }: Stream): void {
    const cleanup = runAndReport(`Closing the stream of "${source.name}"`, () => chunks?.return?.());
    void cleanup.then(() => this.#cleanups.delete(cleanup));
    this.#cleanups.add(cleanup);
  }
}

/** Pulls the generator, only while the outlet can take a chunk, until it ends or is cancelled. */
async function pump(stream: Stream, takesAdditions: boolean): Promise<Ending> {
  const { call, outlet, source } = stream;
  if (call.aborted) return {};
  const iterable = source.begin() as Partial<AsyncIterable<unknown>> | undefined;
  const chunks = (stream.chunks = iterable?.[Symbol.asyncIterator]?.());
  if (!chunks) {
    if (iterable instanceof Promise) iterable.catch(() => {});
    return {
      error: source.isModel
        ? 'stream() must return an async iterable. Write it as: async *stream(request, ctx) { … }'
        : 'The handler must return an async iterable. Write it as an async generator.',
    };
  }

  for (let turnEnds = performance.now() + TURN_MS; !call.aborted;) {
    const blocked = outlet.blocked();
    if (blocked) {
      await blocked;
    } else if (performance.now() > turnEnds) {
      await nextTurn();
      turnEnds = performance.now() + TURN_MS;
    } else {
      const { done, value } = await chunks.next();
      if (done || call.aborted) break;
      if (!source.isModel) {
        outlet.put({ value });
        continue;
      }
      if (isBareText(value)) {
        outlet.put(value);
        continue;
      }
      const { chunk, decode } = await loadSchemas();
      const decoded = decode(chunk, value, 'chunk');
      if (decoded.problem !== undefined) {
        return { error: redact(`What the provider yielded is not valid: ${decoded.problem}`) };
      }
      const { error, warning, usage } = decoded.value;
      if (error) {
        const interrupted = error.code === 'provider_interrupted' || undefined;
        const retryAfterMs = takesAdditions ? error.retryAfterMs : undefined;
        return { error: describeFailure(error.message), interrupted, retryAfterMs };
      }
      if (call.aborted) break;
      if (takesAdditions) outlet.put(decoded.value);
      else if (warning !== undefined) warn(`"${source.name}": ${warning}`);
      else {
        const plainUsage = usage && { ...usage, cacheWriteTokens: undefined };
        outlet.put({ ...decoded.value, argsDelta: undefined, usage: plainUsage });
      }
    }
  }
  return {};
}
