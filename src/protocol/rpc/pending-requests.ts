import type { Message, ResponseError, ResponseMessage } from 'vscode-jsonrpc/node';
import { InFlight } from '../../base/in-flight.js';
import { createRpcEndpoint, type RpcEndpoint } from './rpc-endpoint.js';
import { WireError } from './wire-errors.js';

/** vscode-jsonrpc keeps its requests in a `Map`, which has the cost that `InFlight` avoids. So it is renewed too. */
const REQUESTS_PER_ENDPOINT = 256;

/** Requests with consecutive ids. The endpoint counts them from 0. */
interface Series extends RpcEndpoint {
  readonly firstId: number;
}

export interface Answer {
  readonly result?: unknown;
  readonly error?: ResponseMessage['error'];
}

/** Numbers our requests from 1, and gives each its answer. */
export class PendingRequests {
  readonly #pending = new InFlight<number, Series>();
  #series: Series | undefined;
  #nextId = 1;

  get nextId(): number {
    return this.#nextId;
  }

  get size(): number {
    return this.#pending.size;
  }

  ids(): number[] {
    return this.#pending.keys();
  }

  has(id: number): boolean {
    return this.#pending.get(id) !== undefined;
  }

  /** No request may be pending. */
  restartIds(): void {
    this.#nextId = 1;
    this.#series = undefined;
  }

  /** Takes `nextId`. Rejects with the `data` of an error if that is an `Error`, and else with a `WireError`. */
  add(method: string): Promise<unknown> {
    const id = this.#nextId++;
    if (!this.#series || id - this.#series.firstId === REQUESTS_PER_ENDPOINT)
      this.#series = { ...createRpcEndpoint(), firstId: id };
    this.#pending.set(id, this.#series);
    return this.#series.rpc.sendRequest<Parcel>(method).then(unpack, rethrowCause);
  }

  /** Returns whether the request was pending. */
  settle(id: number, { result, error }: Answer): boolean {
    const series = this.#pending.get(id);
    if (!series) return false;
    this.#pending.delete(id);
    series.deliver({ jsonrpc: '2.0', id: id - series.firstId, result: { result }, error } as Message);
    return true;
  }
}

/** vscode-jsonrpc's table may keep what it is handed until a full collection, so it gets no frame, and a result only on loan. */
interface Parcel {
  result: unknown;
}

function unpack(parcel: Parcel): unknown {
  const { result } = parcel;
  parcel.result = undefined;
  return result;
}

function rethrowCause({ code, message, data }: ResponseError<unknown>): never {
  throw data instanceof Error ? data : new WireError(code, message, data);
}
