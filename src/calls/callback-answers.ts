import { hash } from 'node:crypto';
import { keepLatest } from '../base/collections.js';
import { MiB } from '../base/limits.js';
import { Semaphore } from '../base/semaphore.js';

export const callbackLimits = { remembered: 4_096, waiting: 4_096, waitingBytes: 32 * MiB } as const;

/** What the host keeps of one callback of one contribution. It outlasts the process that asked, whose successor goes on. */
export class CallbackAnswers {
  /** The latest answers, given or under way. */
  readonly #byDigest = new Map<string, Promise<unknown>>();
  readonly #queue = new Semaphore();
  #waiting = 0;
  #waitingBytes = 0;

  /** Gives the earlier answer for this key, if there is one that has not failed. */
  once(key: string | undefined, answer: () => Promise<unknown>): Promise<unknown> {
    if (key === undefined) return answer();
    const digest = hash('sha256', key, 'base64');
    const known = this.#byDigest.get(digest);
    if (known) return known;
    const answering = answer();
    this.#byDigest.set(digest, answering);
    answering.catch(() => this.#byDigest.delete(digest));
    keepLatest(this.#byDigest, callbackLimits.remembered);
    return answering;
  }

  /** Answers after all that came before. Nothing, if too much is waiting. */
  inTurn(bytes: number, answer: () => Promise<unknown>): Promise<unknown> | undefined {
    if (this.#waiting >= callbackLimits.waiting || this.#waitingBytes + bytes > callbackLimits.waitingBytes)
      return undefined;
    this.#waiting++;
    this.#waitingBytes += bytes;
    const answering = this.#queue.run(answer);
    const leave = () => {
      this.#waiting--;
      this.#waitingBytes -= bytes;
    };
    answering.then(leave, leave);
    return answering;
  }
}
