import { randomUUID } from 'node:crypto';
import { keepLatest } from '../../../base/collections.js';
import { pluginLimits } from '../parts.js';

/** What hooks have left for one scope. It is the host's, so it outlasts a reload. */
export class Session {
  /** Hooks put it into file names, which a scope need not be fit for. */
  readonly id: string;
  transcriptPath = '';
  hasEnded = false;
  readonly #notes = new Map<string, Notes>();
  #repeats = 0;
  /** The latest call at `turn.end`, and why a hook sent it on. */
  #lastEnd: { readonly call: WeakRef<object>; reason?: string } | undefined;

  constructor(scope: string | undefined) {
    this.id = scope !== undefined && /^\w[\w.:@-]{0,127}$/.test(scope) ? scope : randomUUID();
  }

  notesOf(plugin: string): Notes {
    if (!this.#notes.has(plugin))
      this.#notes.set(plugin, { lasting: new Map(), once: [], ready: Promise.resolve() });
    return this.#notes.get(plugin)!;
  }

  /** It stays known until the next one starts, since each plugin hears of its end in turn. */
  end(): void {
    this.hasEnded = true;
    this.#notes.clear();
  }

  /** How many ends in a row the hooks of any plugin have refused before this one. */
  repeatsBefore(call: object): number {
    const last = this.#lastEnd;
    if (last?.call.deref() === call) return this.#repeats;
    this.#lastEnd = { call: new WeakRef(call) };
    return (this.#repeats = last?.reason === undefined ? 0 : this.#repeats + 1);
  }

  noteRefusedEnd(reason: string): void {
    if (this.#lastEnd) this.#lastEnd.reason = reason;
  }

  /** A new turn, unless the host is only handing a hook's reason to the model. */
  noteInput(text: string): void {
    const reason = this.#lastEnd?.reason;
    if (reason === undefined || !text.includes(reason)) this.#lastEnd = undefined;
  }
}

/** One plugin's context for the model. */
export interface Notes {
  /** By the SessionStart hook that gave it. */
  readonly lasting: Map<string, string>;
  /** From hooks that ran in the background: for the next request alone. */
  readonly once: string[];
  /** Resolves when the SessionStart hooks so far have ended. */
  ready: Promise<unknown>;
}

export class Sessions {
  readonly #byScope = new Map<string | undefined, Session>();

  of(scope: string | undefined): Session {
    const session = this.#byScope.get(scope) ?? new Session(scope);
    this.#byScope.delete(scope);
    keepLatest(this.#byScope.set(scope, session), pluginLimits.sessions);
    return session;
  }

  start(scope: string | undefined): Session {
    if (this.#byScope.get(scope)?.hasEnded) this.#byScope.delete(scope);
    return this.of(scope);
  }
}
