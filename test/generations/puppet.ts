import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { onInput, plainExtension, type ExtensionOptions } from '../support/extensions.js';
import type { testHost } from '../support/hosts.js';

type Made = ReturnType<typeof testHost>;
type Caller = Pick<Made['host'], 'intercept'>;

interface PuppetOptions extends ExtensionOptions {
  /** It answers the handshake only after `open()`. */
  readonly gated?: boolean;
}

const prelude = `
  import { existsSync } from 'node:fs';
  const until = async (file) => { while (!existsSync(file)) await new Promise((go) => setTimeout(go, 5)); };`;

const members = (name: string, tag: string) => `on: {
  async 'extension/intercept'({ payload: { text } }) {
    if (text.startsWith('hold ${name}')) { console.error('holding'); await until('.signs/release'); }
    if (text.startsWith('crash ${name}')) { console.error('crashing'); process.exit(7); }
    if (text.startsWith('hang ${name}')) return;
    while (text.startsWith('spin ${name}'));
    return { decision: 'replace', replacement: { text: text + ' ${tag}' } };
  },
  'extension/event': ({ payload }) => console.error('${tag} saw ' + payload.text),
}`;

/**
 * A real sidecar that appends its tag (at first `<name>1`) at `input.receive`. The texts `hold <name>`,
 * `crash <name>`, `hang <name>` and `spin <name>` make it do that. Signs go through a dot folder, which no reload counts.
 */
export function puppet(name: string, options: PuppetOptions = {}) {
  const runtime = { ...onInput, timeoutMillis: 60_000, ...options.runtime };
  const extension = plainExtension(name, '', { runtime, top: options.top });
  const self = {
    ...extension,
    become(tag: string, { gated = false, before = '' }: PuppetOptions = {}) {
      if (gated) rmSync(join(extension.path, '.signs/open'), { force: true });
      const gate = gated
        ? `console.error('waiting'); await until('.signs/open'); if (existsSync('.signs/fail')) process.exit(3);`
        : '';
      extension.edit(members(name, tag), `${prelude}\n${before}\n${gate}`);
    },
    /** Makes it exit with code 3 at launch. */
    breakCode: () => extension.write('index.mjs', `console.error('no good'); process.exit(3);`),
    breakManifest: () => extension.write('pillion.json', `{ "name": "${name}", "runt`),
    /** Rewrites the manifest as it was made, with these changes. */
    remanifest: (itsRuntime: object = {}, top: object = {}) =>
      extension.manifest({ ...runtime, ...itsRuntime }, { ...options.top, ...top }),
    open: () => extension.write('.signs/open', ''),
    /** Opens the gate to an exit with code 3. */
    fail: () => (extension.write('.signs/fail', ''), extension.write('.signs/open', '')),
    release: () => extension.write('.signs/release', ''),
  };
  self.become(`${name}1`, options);
  return self;
}

export async function say(caller: Caller, text = 'hi') {
  return (await caller.intercept('input.receive', { text })).payload.text;
}

/** The next time that this extension writes this line to stderr. */
export const says = ({ next }: Pick<Made, 'next'>, extension: string, message: string) =>
  next('log', (log) => log.extension === extension && log.message === message);

/** The next time that a sidecar of this extension enters this phase. */
export const enters = ({ next }: Pick<Made, 'next'>, extension: string, phase: string) =>
  next('sidecar.state', (event) => event.extension === extension && event.phase === phase);

/** Starts a call that stays in flight on this extension until its `release()`. */
export async function hold(made: Made, extension: string, caller: Caller = made.host) {
  const holding = says(made, extension, 'holding');
  const result = caller.intercept('input.receive', { text: `hold ${extension}` });
  await Promise.race([holding, result]);
  return { result };
}

/** Kills its process, and resolves when it has entered the phase. */
export function kill(made: Made, extension: string, phase = 'ready') {
  const entered = enters(made, extension, phase);
  process.kill(made.status(extension).pid!, 'SIGKILL');
  return entered;
}

/** Each sidecar's changes to these phases, in order, as `<key> <phase>`. */
export const history = ({ events }: Pick<Made, 'events'>, ...phases: string[]) =>
  events.flatMap((it) =>
    it.type === 'sidecar.state' && phases.includes(it.phase) ? `${it.key} ${it.phase}` : [],
  );

const capability = (id: string) => ({ namespace: `plugin/${id}`, kind: 'api', id, version: '1.0.0' });

/** The top of the manifest of an extension that provides its own name, and requires these. */
export const linked = (name: string, ...needs: string[]) => ({
  provides: [capability(name)],
  requires: needs.map(capability),
});
