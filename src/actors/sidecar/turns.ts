import { PillionError } from '../../base/errors.js';
import { Work, type Call } from '../../ports/work.js';
import type { RequestOptions, Sidecar } from './sidecar.js';

const MOST_WAITING = 10_000;

type Request = Pick<RequestOptions, 'what' | 'timeoutMs'>;

export interface Turn {
  /** Rejects if the call fails, or its time runs out, before its turn has come. */
  readonly begun: Promise<void>;
  /** Gives up the turn, or the place in the queue. Call it once. */
  end(this: void): void;
}

/** The calls that have a turn now, at any sidecar. A call asks one sidecar at a time. */
const holders = new WeakSet<Call>();

const PASSING: Turn = { begun: Promise.resolve(), end() {} };

/** Lets only so many calls through to a sidecar at once. The rest wait, in the order of their arrival. */
export class Turns {
  readonly #waiting = new Set<() => void>();
  #taken = 0;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly atOnce: number,
  ) {}

  /** Throws if there is no room to wait. */
  take(request: Request, call: Call): Turn {
    if (call.failure) throw call.failure;
    // Whoever has a turn never waits for another, so no calls wait for each other in a circle.
    if (servesHolder(call)) return PASSING;
    if (this.#waiting.size >= MOST_WAITING) throw this.#busy(request, `${MOST_WAITING} others wait already`);

    let wait: Work | undefined;
    let begin!: () => void;
    let hasBegun = false;
    const begun = new Promise<void>((resolve, reject) => {
      const isFree = this.#taken < this.atOnce;
      const span = isFree ? undefined : call.span?.wait('queue', this.sidecar);
      begin = () => {
        this.#waiting.delete(begin);
        this.#taken++;
        hasBegun = true;
        holders.add(call);
        wait?.finish();
        span?.end();
        resolve();
      };
      if (isFree) return begin();
      const late = () => this.#busy(request, `no turn came within ${request.timeoutMs} ms`);
      wait = new Work(call, request.timeoutMs, this.sidecar.deps.clock, late);
      wait.onAbandon = (error) => {
        this.#waiting.delete(begin);
        span?.end({ error });
        reject(error);
      };
      this.#waiting.add(begin);
    });
    const end = () => {
      this.#waiting.delete(begin);
      wait?.finish();
      if (!hasBegun) return;
      this.#taken--;
      holders.delete(call);
      const [next] = this.#waiting;
      next?.();
    };
    return { begun, end };
  }

  #busy({ what }: Request, why: string): PillionError {
    const { id: extension } = this.sidecar;
    return new PillionError('EXTENSION_BUSY', {
      extension,
      message: `"${extension}" was not asked for ${what}: it is at its limit of ${this.atOnce} at once, and ${why}.`,
      hint: 'Try again when fewer calls are under way, or raise its limits.concurrentCalls.',
      details: { concurrentCalls: this.atOnce },
    });
  }
}

/** Whether a call that has a turn waits for this one, through any number of services. */
function servesHolder(call: Call): boolean {
  const outer = new Set(call.outer.map((work) => work.call));
  // A set's iterator also visits what is added.
  for (const each of outer) {
    if (holders.has(each)) return true;
    for (const work of each.outer) outer.add(work.call);
  }
  return false;
}
