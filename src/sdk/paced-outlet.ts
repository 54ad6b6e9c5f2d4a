import { isBareText } from '../protocol/v2/bare-text.js';
import { within } from '../base/clock.js';
import { KiB } from '../base/limits.js';
import type { Chunk } from '../contract/schemas/provider.js';
import type { Connection } from './connection.js';
import { Outlet } from './outlet.js';
import { nextTurn, sleep } from './waiting.js';

const BURST_FRAMES = 24;
const BURST_INTERVAL_MS = 12;
const ECHO_TIMEOUT_MS = 5_000;
const MERGED_LENGTH = 16 * KiB;
const MOST_WAITING = 8;

/**
 * A plain host has no flow control, and kills a sidecar that gets 256 chunks ahead of it. So the
 * streams of a connection share this allowance of short bursts.
 */
export class BurstPacer {
  #left = BURST_FRAMES;
  #burstBegan = 0;
  #refill: Promise<void> | undefined;

  constructor(private readonly connection: Connection) {}

  /** Resolves when one more frame may be sent. */
  async take(): Promise<void> {
    while (this.#left === 0) await (this.#refill ??= this.#awaitHost());
    if (this.#left-- === BURST_FRAMES) this.#burstBegan = performance.now();
  }

  /**
   * Time alone is not enough: a host that gets no processor for a while would find many bursts in
   * its pipe at once. Its answer to a request, here one that it can only refuse, shows that it has
   * read all before it.
   */
  async #awaitHost(): Promise<void> {
    const slow = performance.now() - this.#burstBegan > BURST_INTERVAL_MS * BURST_FRAMES;
    const echo = this.connection.request('host/content/read', '{"contentRef":"content_none","offset":0}');
    await within(ECHO_TIMEOUT_MS, echo);
    if (!slow) await sleep(BURST_INTERVAL_MS);
    this.#left = BURST_FRAMES;
    this.#refill = undefined;
  }
}

/** The outlet for a plain host. Chunks wait for the pacer, and while they do, neighbouring text is merged. */
export class PacedOutlet extends Outlet {
  readonly #waiting: Chunk[] = [];
  #sending: Promise<void> | undefined;
  #failure: Error | undefined;

  constructor(
    private readonly pacer: BurstPacer,
    ...outlet: ConstructorParameters<typeof Outlet>
  ) {
    super(...outlet);
  }

  override blocked(): Promise<void> | undefined {
    return this.#waiting.length >= MOST_WAITING ? this.#sending : super.blocked();
  }

  override put(chunk: Chunk): void {
    if (this.#failure) throw this.#failure;
    const last = this.#waiting.at(-1);
    if (last?.type === chunk.type && isBareText(last) && isBareText(chunk)) {
      if (last.text.length + chunk.text.length <= MERGED_LENGTH) {
        last.text += chunk.text;
        return;
      }
    }
    // A copy: the generator may use its object again.
    this.#waiting.push({ ...chunk });
    this.#sending ??= this.#send();
  }

  override async flush(): Promise<void> {
    await this.#sending;
    if (this.#failure) throw this.#failure;
  }

  async #send(): Promise<void> {
    await nextTurn();
    try {
      while (this.#waiting.length > 0) {
        await this.pacer.take();
        if (this.closed) break;
        super.put(this.#waiting.shift() as Chunk);
      }
    } catch (tooLarge) {
      this.#failure = tooLarge as Error;
    }
    this.#waiting.length = 0;
    this.#sending = undefined;
  }
}
