import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'smol-toml';
import { productizeCapabilities } from '../../src/dialects/productize/capabilities.js';
import type { Loose } from '../host/puppet.js';
import { scratch } from '../support/extensions.js';
import { productizeExtension, startedProductizeHost, type PeerOptions } from './peer.js';

export interface DriverOptions extends PeerOptions {
  readonly name?: string;
  /** The source of a function from the params of any other hook to its answer. */
  readonly onHook?: string;
  readonly members?: string;
}

/** An extension that makes the calls which a prompt lists, all at once, and answers with what the host said. */
export function driver({
  name = 'driver',
  onHook = '() => ({})',
  members = '',
  ...options
}: DriverOptions = {}) {
  return productizeExtension(
    name,
    `async execute_hook(params) {
      if (params.hook.name !== 'prompt.post_build') return (${onHook})(params);
      const answers = await Promise.all(JSON.parse(params.payload.prompt_text).map((it) => call(...it)));
      return { patch: { prompt_text: JSON.stringify(answers) } };
    }, ${members}`,
    {
      capabilities: productizeCapabilities,
      ...options,
      hooks: [{ event: 'prompt.post_build', required: true, timeout: '1m' }, ...(options.hooks ?? [])],
    },
  );
}

export function callsThrough(host: Loose) {
  /** Each call's result, or its error. */
  const all = async (calls: unknown[][]): Promise<Loose[]> => {
    const { payload } = await host.intercept('prompt.post_build', { prompt_text: JSON.stringify(calls) });
    return JSON.parse(payload.prompt_text).map((frame: Loose) => frame.error ?? frame.result);
  };
  return { all, call: async (...call: [method: string, params?: unknown]) => (await all([call]))[0] };
}

export function folder(root = join(scratch(), 'workspace')) {
  mkdirSync(root, { recursive: true });
  return {
    root,
    read: (path: string) => readFileSync(join(root, path), 'utf8'),
    write: (path: string, text: string | object) => {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), typeof text === 'string' ? text : JSON.stringify(text));
    },
    tree: () => readdirSync(root, { recursive: true, encoding: 'utf8' }).sort(),
  };
}

/** A started host on a new workspace, with a driver. */
export async function driven(options: DriverOptions = {}, hostOptions: Loose = {}) {
  const workspace = folder();
  const extension = driver(options);
  const made = await startedProductizeHost([extension], { workspaceRoot: workspace.root, ...hostOptions });
  return { ...made, ...workspace, ...callsThrough(made.host), extension };
}

export const base64 = (text: string) => Buffer.from(text).toString('base64');
export const aTask = (title: string, more: object = {}) => ({
  workflow: 'demo',
  title,
  body: 'Do it.',
  frontmatter: { type: 'docs' },
  ...more,
});

/** A review provider whose one comment has its process's id as its body. */
export function forge() {
  return productizeExtension(
    'forge',
    `hello: { registered_review_providers: ['Forge'] },
    fetch_reviews({ provider, pr }) {
      if (pr === 'crash') process.exit(1);
      if (pr === 'none') return null;
      return pr === 'bad' ? [{ line: 'one' }] : [{ title: provider, body: String(process.pid), author: null }];
    },
    resolve_issues: () => ({})`,
    {
      capabilities: ['providers.register'],
      top: {
        providers: {
          review: [
            { name: 'Forge', kind: 'extension' },
            { name: 'short', target: 'forge' },
          ],
        },
      },
    },
  );
}

/** The manifest of an extension with no process. */
export function manifest(name: string, top: object = {}, flavor = 'productize') {
  return stringify({
    extension: { name, version: '1.0.0', description: 'For a test', [`min_${flavor}_version`]: '0.1.10' },
    security: { capabilities: ['providers.register', 'skills.ship', 'agents.ship'] },
    ...top,
  });
}

/** The folder of an extension that has only aliases of review providers. */
export function aliases(targets: Record<string, string>) {
  const { root, write } = folder();
  const review = Object.entries(targets).map(([name, target]) => ({ name, target }));
  write('extension.toml', manifest('aliases', { providers: { review } }));
  return root;
}
