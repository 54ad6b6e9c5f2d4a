import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { hookCapability } from '../../src/dialects/productize/capabilities.js';
import { productizeHooks } from '../../src/entries/productize.js';
import type { Loose } from '../host/puppet.js';
import { scratch } from '../support/extensions.js';
import { testHost } from '../support/hosts.js';

export interface PeerOptions {
  /** Names, or whole entries. Their capabilities are added. */
  readonly hooks?: readonly (string | { event: string; [key: string]: unknown })[];
  readonly capabilities?: readonly string[];
  readonly flavor?: 'productize' | 'compozy';
  /** Joins the manifest's `subprocess`. */
  readonly subprocess?: object;
  /** Joins the manifest's top level. */
  readonly top?: object;
  /** Code that runs before it begins to serve. */
  readonly before?: string;
}

/** A real process in the Productize format. `members` is the source of what goes into `peer({ … })`. */
export function productizeExtension(name: string, members = '', options: PeerOptions = {}) {
  const { capabilities = [], flavor = 'productize', subprocess, top, before = '' } = options;
  const hooks = (options.hooks ?? []).map((hook) => (typeof hook === 'string' ? { event: hook } : hook));
  const events = hooks.map(({ event }) => event);
  const path = join(scratch(), name);
  mkdirSync(path);
  const write = (file: string, text: string) => writeFileSync(join(path, file), text);
  const imports = `import { peer, send, call } from ${JSON.stringify(join(import.meta.dirname, 'peer.mjs'))};`;
  const edit = (its: string) =>
    write('index.mjs', `${imports}\n${before}\npeer({ hooks: ${JSON.stringify(events)}, ${its} });\n`);
  edit(members);
  write(
    'extension.toml',
    stringify({
      extension: { name, version: '1.0.0', description: 'For a test', [`min_${flavor}_version`]: '0.1.10' },
      subprocess: { command: 'node', args: ['index.mjs'], ...subprocess },
      security: { capabilities: [...new Set([...capabilities, ...events.map(hookCapability)])] },
      hooks,
      ...top,
    }),
  );

  /** All that its processes have read from the host. */
  const frames = (): Loose[] => {
    const log = join(path, 'frames.log');
    const lines = existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : [];
    return lines.map((line) => JSON.parse(line));
  };
  const paramsOf = (method: string) => frames().flatMap((it) => (it.method === method ? it.params : []));
  return { name, path, write, edit, frames, paramsOf };
}

type HostOptions = Parameters<typeof testHost<typeof productizeHooks>>[1];

/** A host with the Productize hooks, not yet started. */
export function productizeHost(
  listed: readonly { path: string; required?: boolean }[],
  options?: HostOptions,
) {
  const entries = listed.map(({ path, required }) => ({ path, required }));
  const made = testHost(entries, { hooks: productizeHooks, workspaceRoot: scratch(), ...options });
  const warnings = () => made.events.flatMap((event) => (event.type === 'warning' ? event.error : []));
  return { ...made, warnings };
}

export async function startedProductizeHost(...given: Parameters<typeof productizeHost>) {
  const made = productizeHost(...given);
  return { ...made, report: await made.host.start() };
}
