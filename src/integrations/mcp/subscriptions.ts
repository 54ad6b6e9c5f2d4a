import { isSpecType, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import {
  catchError,
  concat,
  defer,
  EMPTY,
  filter,
  finalize,
  from,
  map,
  merge,
  NEVER,
  repeat,
  share,
  switchMap,
  take,
  takeUntil,
  tap,
  type Observable,
  type Subscription,
} from 'rxjs';
import type { HostEvent } from '../../ports/events.js';
import { mcpLimits } from './limits.js';
import type { Mount } from './mount.js';
import { matchesOf, type Match } from './resources.js';

/** The resources that one audience follows. It hears of each change once, however often it has subscribed. */
export class Subscriptions {
  readonly #byUri = new Map<string, Observable<string>>();

  constructor(
    private readonly mount: Mount,
    private readonly scope: string | undefined,
    private readonly onUpdate: (uri: string) => void,
  ) {}

  add(uris: readonly string[]): Subscription {
    if (new Set([...this.#byUri.keys(), ...uris]).size > mcpLimits.subscriptions) {
      const message = `At most ${mcpLimits.subscriptions} resources can be subscribed to at once.`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    return merge(...uris.map((uri) => this.#byUri.get(uri) ?? this.#open(uri))).subscribe();
  }

  #open(uri: string): Observable<string> {
    const { mount, scope } = this;
    const updates$ = from(mount.lists.complete()).pipe(
      switchMap(() => updatesOf(mount, uri, scope)),
      catchError(() => EMPTY),
      takeUntil(mount.closed$),
      tap(this.onUpdate),
      finalize(() => this.#byUri.delete(uri)),
      share(),
    );
    this.#byUri.set(uri, updates$);
    return updates$;
  }
}

/** The URIs that a `subscriptions/listen` names. The library serves that request, but tells nobody of them. */
export function listenedTo(message: unknown): readonly string[] {
  if (!isSpecType.SubscriptionsListenRequest(message)) return [];
  return message.params.notifications.resourceSubscriptions ?? [];
}

/**
 * Follows a URI through reloads and restarts. Its stream holds a generation, and would hold up a reload that must stop
 * the old process first. So it is given up as soon as a successor is planned, and that counts as a change.
 */
function updatesOf(mount: Mount, uri: string, scope: string | undefined): Observable<string> {
  const { host, lists } = mount;
  return defer(() => {
    const [match] = matchesOf(host, uri);
    const owner = match?.resource.extension;
    let isReplaced = false;
    const end$ = host.events$.pipe(
      filter((event) => (isReplaced = isNewProcess(event, owner)) || event.type === 'generation.active'),
    );
    const isBack = () =>
      !host
        .snapshot()
        .extensions.some(({ id, state }) => id === owner && ['initializing', 'degraded'].includes(state));
    return concat(
      concat(match ? changesOf(mount, match, scope) : EMPTY, NEVER).pipe(takeUntil(end$)),
      lists.settled$.pipe(
        filter(isBack),
        take(1),
        filter(() => isReplaced || matchesOf(host, uri)[0]?.resource.extension !== owner),
        map(() => uri),
      ),
    );
  }).pipe(repeat());
}

function isNewProcess(event: HostEvent, extension: string | undefined): boolean {
  if (event.type !== 'sidecar.state' || event.extension !== extension) return false;
  return ['loaded', 'initializing', 'restarting'].includes(event.phase);
}

function changesOf(
  mount: Mount,
  { resource, address }: Match,
  scope: string | undefined,
): Observable<string> {
  if (!resource.operations.includes('subscribe')) return EMPTY;
  const controller = new AbortController();
  const options = { operation: 'subscribe', scope, signal: controller.signal } as const;
  return from(mount.host.invoke('resources', resource.id, address, options)).pipe(
    map(({ uri = address.uri }) => uri),
    catchError((error: Error) => (mount.report(error), EMPTY)),
    finalize(() => controller.abort()),
  );
}
