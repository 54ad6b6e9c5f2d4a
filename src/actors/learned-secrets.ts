import { secretsIn } from '../protocol/redact.js';
import type { Incarnation } from './incarnation.js';

const MOST_SECRETS = 512;
const LONGEST_SECRET = 16_384;

/** The secrets that a sidecar came by while it ran. They outlast its restarts, and the oldest are forgotten first. */
export class LearnedSecrets {
  readonly #secrets = new Set<string>();

  /** Takes the values with secret-looking names in this JSON, and says whether there were any. */
  learn(json: unknown): boolean {
    const secrets = this.#secrets;
    const found = secretsIn(json);
    for (const secret of found) {
      secrets.delete(secret);
      if (secret.length <= LONGEST_SECRET) secrets.add(secret);
    }
    for (const oldest of secrets) {
      if (secrets.size <= MOST_SECRETS) break;
      secrets.delete(oldest);
    }
    return found.length > 0;
  }

  concealIn(incarnation: Incarnation | undefined): void {
    if (this.#secrets.size > 0) incarnation?.output.conceal(this.#secrets);
  }
}
