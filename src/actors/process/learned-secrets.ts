import { keepLatest } from '../../base/collections.js';
import { secretsIn } from '../../base/known-secrets.js';
import { sensitiveValues } from './sensitive-config.js';
import type { SidecarSpec } from '../sidecar/sidecar.js';

const MOST_SECRETS = 512;
const LONGEST_SECRET = 16_384;

/** All that holds the secrets that a sidecar starts with. The host's own can reach it in a payload. */
export function givenSecrets({ extension, env, config, connector }: SidecarSpec): unknown[] {
  const marked = sensitiveValues(extension, config);
  return [process.env, extension.runtime?.env, env, config, marked, connector.secrets];
}

/** The secrets that a sidecar came by while it ran. They outlast its restarts, and the oldest are forgotten first. */
export class LearnedSecrets {
  /** The latest last. Each change makes a new set, so that a reader can tell. */
  known: ReadonlySet<string> = new Set();

  /** Takes the `secretsIn` this JSON, and says whether there were any. */
  learn(json: unknown): boolean {
    const found = secretsIn(json);
    if (found.length === 0) return false;
    const secrets = new Set(this.known);
    for (const secret of found) {
      secrets.delete(secret);
      if (secret.length <= LONGEST_SECRET) secrets.add(secret);
    }
    keepLatest(secrets, MOST_SECRETS);
    this.known = secrets;
    return true;
  }
}
