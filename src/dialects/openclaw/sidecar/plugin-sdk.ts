import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Deps } from './deps.js';
import { partOf, PROBED, unsupported } from './unsupported.js';

const SDK = /^openclaw\/plugin-sdk(?:\/|$)/;

interface OauthLogin {
  readonly providerId: string;
  readonly profilePrefix?: string;
  readonly defaultModel: string;
  readonly access: string;
  readonly refresh?: string | null;
  readonly expires?: number | null;
  readonly email?: string | null;
  readonly credentialExtra?: object;
  readonly configPatch?: object;
  readonly notes?: readonly string[];
}

/** The helpers that need nothing of OpenClaw. */
const helpersFor = ({ resolveStateDir }: Deps) => ({
  definePluginEntry: (definition: object) => definition,

  emptyPluginConfigSchema: () => ({
    jsonSchema: { type: 'object', properties: {}, additionalProperties: false },
    safeParse: (data: unknown) =>
      data === undefined || JSON.stringify(data) === '{}'
        ? { success: true, data }
        : { success: false, error: { issues: [{ path: [], message: 'This plugin takes no config.' }] } },
  }),

  generatePkceVerifierChallenge() {
    const verifier = randomBytes(32).toString('base64url');
    return { verifier, challenge: createHash('sha256').update(verifier).digest('base64url') };
  },

  toFormUrlEncoded: (fields: Record<string, string>) => new URLSearchParams(fields).toString(),

  buildOauthProviderAuthResult(login: OauthLogin) {
    const { providerId: provider, defaultModel, access, refresh, expires, email, notes } = login;
    const known = Object.entries({ refresh, expires, email }).filter(([, value]) => value || value === 0);
    const credential = {
      type: 'oauth',
      provider,
      access,
      ...Object.fromEntries(known),
      ...login.credentialExtra,
    };
    const {
      profilePrefix = provider,
      configPatch = { agents: { defaults: { models: { [defaultModel]: {} } } } },
    } = login;
    const profileId = `${profilePrefix}:${email ?? 'default'}`;
    return { profiles: [{ profileId, credential }], configPatch, defaultModel, notes };
  },

  resolvePreferredOpenClawTmpDir() {
    const folder = join(resolveStateDir(), 'tmp');
    mkdirSync(folder, { recursive: true });
    return folder;
  },
});

export function isOpenClawModule(specifier: string): boolean {
  return specifier === 'openclaw' || specifier.startsWith('openclaw/');
}

/** Stands in for `openclaw/plugin-sdk` and each of its subpaths. */
export class StandIn {
  readonly #helpers: object;

  constructor(deps: Deps) {
    this.#helpers = partOf('openclaw/plugin-sdk', helpersFor(deps), deps.logger);
  }

  get names(): string[] {
    return Object.keys(this.#helpers);
  }

  /** Throws unless it is that module and has those exports. */
  check(specifier: string, names: readonly string[] = []): void {
    if (!SDK.test(specifier)) throw unsupported(`The import of "${specifier}"`);
    const missing = names.filter((name) => !(name in this.#helpers) && !PROBED.has(name));
    if (missing.length > 0) throw unsupported(`The import of ${missing.join(', ')} from "${specifier}"`);
  }

  module(specifier: string): object {
    this.check(specifier);
    return this.#helpers;
  }
}
