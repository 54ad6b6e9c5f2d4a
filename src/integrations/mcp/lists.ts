import { isDeepStrictEqual } from 'node:util';
import { asapScheduler, auditTime, filter, map, share, startWith, Subject, tap, type Observable } from 'rxjs';
import { PillionError } from '../../base/errors.js';
import type { ContributionOf } from '../../contract/kind.js';
import { isTemplate } from '../../contract/kinds/resources.js';
import type { ServedCalls, ServedHost, ServedKinds } from './api.js';
import { toPrompt, toResource, toTemplate, toTool } from './content.js';

export type ListName = keyof ServedKinds;
type Listed = ReturnType<typeof listsOf>;

/** What clients are told that a host offers. It changes between reloads only, so none sees half of one. */
export class Lists {
  /** Once the first lists are complete: every extension has started, or has failed to. */
  current: Listed | undefined;
  readonly changed$ = new Subject<ListName>();
  /** After anything that may have changed what is offered, as soon as no reload is under way. */
  readonly settled$: Observable<void>;
  readonly #first: Promise<void>;

  constructor(host: ServedHost, events$: ServedHost['events$']) {
    let isReloading = false;
    this.settled$ = events$.pipe(
      filter(({ type }) => type === 'reload.state' || type === 'sidecar.state'),
      tap((event) => event.type === 'reload.state' && (isReloading = event.state !== 'idle')),
      startWith(undefined),
      // An extension that was late joins within the tick in which it is ready.
      auditTime(0, asapScheduler),
      filter(() => !isReloading && host.snapshot().generation > 0),
      map(() => {}),
      share(),
    );
    this.#first = new Promise((resolve, reject) => {
      this.settled$.subscribe({
        next: () => this.#update(host) && resolve(),
        complete: () => (reject(stopped()), this.changed$.complete()),
      });
    });
    this.#first.catch(() => {});
  }

  async complete(): Promise<Listed> {
    await this.#first;
    return this.current!;
  }

  #update(host: ServedHost): boolean {
    const before = this.current;
    if (!before && host.snapshot().extensions.some(({ state }) => state === 'initializing')) return false;
    const now = (this.current = listsOf(host));
    for (const name of ['tools', 'prompts', 'resources'] as const)
      if (before && !isDeepStrictEqual(before[name], now[name])) this.changed$.next(name);
    return true;
  }
}

function listsOf(host: ServedCalls) {
  const resources = offered(host, 'resources').filter(({ fallback }) => !fallback);
  return {
    tools: offered(host, 'tools').map(toTool),
    prompts: offered(host, 'prompts').map(toPrompt),
    resources: {
      single: resources.filter(({ uri }) => !isTemplate(uri)).map(toResource),
      templates: resources.filter(({ uri }) => isTemplate(uri)).map(toTemplate),
    },
  };
}

/** Nothing, of a kind that the host does not have, or once it has stopped. */
export function offered<Name extends ListName>(
  host: ServedCalls,
  kind: Name,
): ContributionOf<ServedKinds[Name]>[] {
  try {
    return host.list(kind);
  } catch (thrown) {
    if (thrown instanceof PillionError && ['UNKNOWN_KIND', 'HOST_STOPPED'].includes(thrown.code)) return [];
    throw thrown;
  }
}

function stopped(): PillionError {
  return new PillionError('HOST_STOPPED', {
    message: 'The server has stopped.',
    hint: 'Its host was stopped, or could not start.',
  });
}
