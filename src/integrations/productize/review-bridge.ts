import { resolve } from 'node:path';
import { hostStopped } from '../../actors/sidecar/sidecar-errors.js';
import { sourceOf } from '../../catalog/data/source.js';
import { readManifest } from '../../manifest/read-manifest.js';
import type { ReviewComment } from '../../contract/kinds/review-providers.js';
import type { CallOptions } from '../../contract/calls.js';
import type { Host } from '../../host/api.js';
import { createHost } from '../../host/create-host.js';
import type { HostOptions } from '../../host/options.js';
import { checkOptionNames } from '../../base/option-names.js';
import { dialects } from '../../dialects/dialects.js';
import { productizeHooks } from '../../dialects/productize/hooks.js';
import { REVIEW_KIND } from '../../dialects/productize/manifest.js';
import { runsIn } from '../../dialects/productize/run/open-runs.js';
import {
  followAliases,
  keyOf,
  reviewNamesOf,
  unresolved,
  type ReviewName,
} from '../../dialects/productize/reviews/names.js';
import { hostOptionNames } from './run-scope.js';

export interface FetchReviews {
  readonly provider: string;
  readonly pr: string;
  readonly include_nitpicks?: boolean;
}

export interface ResolveIssues {
  readonly provider: string;
  readonly pr: string;
  readonly issues?: { readonly file_path: string; readonly provider_ref?: string }[];
}

export interface ReviewProvider {
  fetchReviews(this: void, request: FetchReviews, options?: CallOptions): Promise<ReviewComment[]>;
  resolveIssues(this: void, request: ResolveIssues, options?: CallOptions): Promise<void>;
}

export interface ReviewBridge extends ReviewProvider, AsyncDisposable {
  /** Stops the processes that the bridge has started. Safe to repeat. */
  close(this: void): Promise<void>;
}

/** A host that serves reviews, whatever its hook points. */
export type ReviewHost = Pick<Host, 'list' | 'invoke' | 'snapshot'>;

/** Besides its own, the options of the host that it makes for an extension that is not running. */
export interface ReviewBridgeOptions extends Partial<Omit<HostOptions, 'hooks'>> {
  /** Its processes are used before any other. */
  readonly host?: ReviewHost;
  /** The application's own, by name. An alias may stand for one. */
  readonly builtIn?: Readonly<Record<string, ReviewProvider>>;
}

const CALL_OPTIONS = ['signal', 'scope', 'meta'] as const;

/**
 * Gives access to the review providers of these extensions, by name or alias. It starts a process only for a
 * provider that is asked while no open run has one.
 *
 * @example
 * await using reviews = createReviewBridge({ extensions: ['./reviews'] });
 * const comments = await reviews.fetchReviews({ provider: 'forge', pr: '42' });
 */
export function createReviewBridge(options: ReviewBridgeOptions): ReviewBridge {
  const inherited = hostOptionNames.filter((name) => name !== 'hooks');
  checkOptionNames('createReviewBridge', options, ['host', 'builtIn', ...inherited]);
  const { host: given, builtIn = {}, catalog, extensions = [], ...hostOptions } = options;
  const workspaceRoot = resolve(options.workspaceRoot ?? catalog?.workspaceRoot ?? '.');
  const entries = extensions
    .map((item) => (typeof item === 'string' ? { path: item } : item))
    .flatMap((entry) => (entry.path === undefined ? [] : { ...entry, path: resolve(entry.path) }));
  /** By folder. */
  const own = new Map<string, ReviewHost & Pick<Host, 'start' | 'reload' | 'stop'>>();
  /** By folder: those of the catalog's extensions, which keep their data when they are listed here. */
  const sources = new Map<string, string>();
  let closing: Promise<void> | undefined;

  /** Read afresh each time, with no process. Of two with one name the later counts, and named folders come last. */
  async function declaredNames(): Promise<ReadonlyMap<string, ReviewName>> {
    const { records = [] } = (await catalog?.discover()) ?? {};
    const enabled = records.filter(({ state }) => ['enabled', 'starting', 'running'].includes(state));
    for (const record of enabled) sources.set(record.folder, sourceOf(record));
    const names: ReviewName[] = [];
    for (const folder of [...enabled.map((record) => record.folder), ...entries.map(({ path }) => path)])
      names.push(...reviewNamesOf((await readManifest(folder, dialects)).descriptor));
    return new Map(names.map((each) => [keyOf(each.name), each]));
  }

  async function providerFor(wanted: unknown): Promise<{ name: string; provider: ReviewProvider }> {
    const asked = String(wanted);
    const names = await declaredNames();
    if (closing) throw hostStopped();
    const end = followAliases(asked, names);
    const declared = end === undefined ? undefined : names.get(end);
    if (declared)
      return { name: declared.name, provider: through(liveHost(declared) ?? (await ownHost(declared))) };

    const [name, provider] = Object.entries(builtIn).find(([each]) => keyOf(each) === end) ?? [];
    if (name !== undefined && provider) return { name, provider };
    // The given host may run extensions that the bridge was not told of.
    const hosted = given?.list(REVIEW_KIND).flatMap(({ id, aliases = [] }) => [id, ...aliases]) ?? [];
    if (given && end !== undefined && hosted.some((each) => keyOf(each) === end))
      return { name: end, provider: through(given) };
    throw unresolved(asked, end, [...names.keys(), ...Object.keys(builtIn), ...hosted]);
  }

  /** Of several runs, none is the obvious one to ask. */
  function liveHost({ name, extension }: ReviewName): ReviewHost | undefined {
    const serves = (host: ReviewHost) =>
      host.snapshot().generation > 0 &&
      isUp(host, extension.id) &&
      host.list(REVIEW_KIND).some((listed) => listed.id === name && listed.extension === extension.id);
    if (given && serves(given)) return given;
    const [only, ...others] = runsIn(workspaceRoot)
      .map(({ host }) => host as ReviewHost)
      .filter(serves);
    return others.length === 0 ? only : undefined;
  }

  async function ownHost({ extension: { folder, id } }: ReviewName): Promise<ReviewHost> {
    const entry = entries.find(({ path }) => path === folder) ?? { source: sources.get(folder) };
    const host =
      own.get(folder) ??
      createHost({
        home: options.name === undefined ? catalog?.home : undefined,
        ...hostOptions,
        workspaceRoot,
        hooks: productizeHooks,
        extensions: [{ ...entry, path: folder, required: true }],
        productize: { runId: '', invokingCommand: 'reviews fix', ...hostOptions.productize },
      });
    own.set(folder, host);
    // Both are safe to repeat. A host restarts a crashed process by itself, until its budget is spent.
    await host.start();
    if (!isUp(host, id)) await host.reload();
    return host;
  }

  const close = () => (closing ??= Promise.all([...own.values()].map((host) => host.stop())).then(() => {}));
  return {
    async fetchReviews(request, callOptions) {
      checkOptionNames('fetchReviews', callOptions, CALL_OPTIONS);
      const { name, provider } = await providerFor(request.provider);
      return provider.fetchReviews({ ...request, provider: name }, callOptions);
    },
    async resolveIssues(request, callOptions) {
      checkOptionNames('resolveIssues', callOptions, CALL_OPTIONS);
      const { name, provider } = await providerFor(request.provider);
      return provider.resolveIssues({ ...request, provider: name }, callOptions);
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

function isUp(host: ReviewHost, id: string): boolean {
  return host
    .snapshot()
    .extensions.some((it) => it.id === id && (it.state === 'ready' || it.state === 'degraded' || !!it.phase));
}

function through(host: ReviewHost): ReviewProvider {
  return {
    fetchReviews: ({ provider, ...input }, options) =>
      host.invoke(REVIEW_KIND, provider, input, { ...options, operation: 'fetch' }),
    async resolveIssues({ provider, ...input }, options) {
      await host.invoke(REVIEW_KIND, provider, input, { ...options, operation: 'resolve' });
    },
  };
}
