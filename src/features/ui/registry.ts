import type { Subscriber } from 'rxjs';
import { definedFields } from '../../base/collections.js';
import type { EventSink } from '../../ports/events.js';
import type { Surface, UiEvent } from '../../contract/ui-events.js';
import type { UiClient } from './client.js';
import { uiLimits } from './limits.js';
import type { ShownForm } from './presentation.js';

/** One publish. Publishing the same key again makes a new one. */
export interface SurfaceEntry {
  readonly surface: Surface;
  readonly client: UiClient;
  readonly bytes: number;
  readonly form?: ShownForm;
}

type Scope = string | undefined;
/** The front ends that listen, each with its scope. */
export type Viewers = Map<Subscriber<UiEvent>, Scope>;
type Opened = UiEvent & { type: 'ui.question.opened' };

/**
 * All that is shown now, and who is told of it. A scope sees its own and the unscoped. Under one
 * key, its own covers the unscoped, and an unscoped publish replaces both.
 */
export class SurfaceRegistry {
  /** By key, then by scope. Keys are in the order in which a front end should get them. */
  readonly #entries = new Map<string, Map<Scope, SurfaceEntry>>();
  readonly #questions = new Map<string, Opened>();
  /** Notifications that came while no front end was there for them. */
  readonly #unseen = new Set<SurfaceEntry>();

  constructor(
    private readonly viewers: Viewers,
    private readonly events: EventSink,
    readonly generation: () => number,
  ) {}

  /** Tells a new viewer what is shown now. */
  replay(viewer: Subscriber<UiEvent>, scope: Scope): void {
    for (const key of this.#entries.keys()) {
      const entry = this.find(key, scope);
      if (entry) viewer.next(published(entry));
    }
    for (const entry of this.#unseen) {
      if (viewer.closed || !sees(scope, entry.surface.scope)) continue;
      this.#unseen.delete(entry);
      viewer.next(published(entry));
    }
    for (const opened of this.#questions.values()) if (sees(scope, opened.scope)) viewer.next(opened);
  }

  /** The surfaces and open questions of every scope. */
  current(): UiEvent[] {
    return [...this.#all().map(published), ...this.#questions.values()];
  }

  /** What this scope sees under the key. */
  find(key: string, scope: Scope): SurfaceEntry | undefined {
    const byScope = this.#entries.get(key);
    return byScope?.get(scope) ?? byScope?.get(undefined);
  }

  /** Those that a publish would replace or cover. */
  replacedBy(key: string, scope: Scope): SurfaceEntry[] {
    if (scope === undefined) return [...(this.#entries.get(key)?.values() ?? [])];
    const seen = this.find(key, scope);
    return seen ? [seen] : [];
  }

  post(entry: SurfaceEntry): void {
    const { key, scope, kind } = entry.surface;
    const byScope = this.#entries.get(key) ?? new Map<Scope, SurfaceEntry>();
    const replaced = this.replacedBy(key, scope).filter(({ surface }) => sees(surface.scope, scope));
    for (const old of replaced) {
      byScope.delete(old.surface.scope);
      old.client.untrack(old);
    }
    // The latest form is the one that a front end shows, also one that connects later.
    if (kind === 'form') this.#entries.delete(key);
    this.#entries.set(key, byScope.set(scope, entry));
    entry.client.track(entry);
    for (const { surface } of replaced) if (surface.scope !== scope) this.events.emit(this.#removal(surface));
    this.#announce(published(entry));
  }

  notify(entry: SurfaceEntry): void {
    if (![...this.viewers.values()].some((scope) => sees(scope, entry.surface.scope))) {
      this.#unseen.add(entry);
      for (const old of this.unseenOf(entry.client).slice(0, -uiLimits.unseenNotifications)) this.remove(old);
    }
    this.#announce(published(entry));
  }

  unseenOf(client: UiClient): SurfaceEntry[] {
    return [...this.#unseen].filter((entry) => entry.client === client);
  }

  /** Does nothing for an entry that has been replaced or removed. */
  remove(entry: SurfaceEntry): void {
    const { key, scope, kind } = entry.surface;
    if (kind === 'notification') return void this.#unseen.delete(entry);
    const byScope = this.#entries.get(key);
    if (byScope?.get(scope) !== entry) return;
    byScope.delete(scope);
    if (byScope.size === 0) this.#entries.delete(key);
    entry.client.untrack(entry);

    const removal = this.#removal(entry.surface);
    this.events.emit(removal);
    for (const [viewer, itsScope] of this.viewers) {
      if (!sees(itsScope, scope) || byScope.has(itsScope)) continue;
      const uncovered = byScope.get(undefined);
      viewer.next(uncovered ? { ...published(uncovered), generation: removal.generation } : removal);
    }
  }

  dropScope(scope: string): void {
    for (const entry of [...this.#all(), ...this.#unseen])
      if (entry.surface.scope === scope) this.remove(entry);
  }

  openQuestion(opened: Opened): void {
    this.#questions.set(opened.question.id, opened);
    this.#announce(opened);
  }

  closeQuestion(closed: UiEvent & { type: 'ui.question.closed' }): void {
    this.#questions.delete(closed.id);
    this.#announce(closed);
  }

  #announce(event: UiEvent & { readonly scope?: string }): void {
    // Taken first: a viewer that joins on hearing of the event has it already.
    const viewers = [...this.viewers];
    this.events.emit(event);
    for (const [viewer, scope] of viewers) if (sees(scope, event.scope)) viewer.next(event);
  }

  #removal({ key, scope }: Surface) {
    return definedFields({ type: 'ui.remove', key, scope, generation: this.generation() } as const);
  }

  #all(): SurfaceEntry[] {
    return [...this.#entries.values()].flatMap((byScope) => [...byScope.values()]);
  }
}

function sees(viewer: Scope, scope: Scope): boolean {
  return scope === undefined || scope === viewer;
}

function published({ surface }: SurfaceEntry) {
  return { type: 'ui.publish', ...surface } as const;
}
