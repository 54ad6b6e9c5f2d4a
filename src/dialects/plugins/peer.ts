import { once, setMaxListeners } from 'node:events';
import { defer, NEVER, of } from 'rxjs';
import { PillionError } from '../../base/errors.js';
import type { Link } from '../../ports/connector.js';
import type { Greeting, Peer, StopStep } from '../../ports/peer.js';
import { Documents } from './documents/facet.js';
import { PluginHooks, type Shared } from './hooks/facet.js';
import type { Scripts } from './hooks/scripts.js';
import { checkEdits } from './hooks/syntax.js';
import type { Parts } from './parts.js';

/** All of a plugin but its servers. It has no process of its own: a hook gets one each time that it matches. */
export class PluginPeer implements Peer {
  readonly hooks: PluginHooks;
  readonly contributions: Documents;
  readonly offer$ = defer(() => of({ ...this.hooks.offer, contributions: this.contributions.announcements }));
  readonly lost$ = NEVER;
  readonly gone: Promise<void>;
  readonly #closing = new AbortController();

  /** @param predecessor The scripts of the plugin that it is to replace. */
  constructor(
    private readonly link: Link,
    shared: Shared,
    private predecessor?: Scripts,
  ) {
    const { signal } = this.#closing;
    setMaxListeners(0, signal);
    this.hooks = new PluginHooks(link, shared, signal);
    this.contributions = new Documents(link, shared.sessions, signal);
    this.gone = once(signal, 'abort').then(() => this.hooks.scripts.dispose());
  }

  async greet(): Promise<Greeting> {
    const { link, hooks, predecessor } = this;
    // Or each generation would hold on to all before it.
    this.predecessor = undefined;
    const parts = link.extension.details as Parts;
    if (
      parts.hooks.some(({ action }) => action.type === 'command') ||
      parts.documents.some(({ inserts }) => inserts.length > 0)
    )
      await link.sandbox?.check();
    await Promise.all([this.contributions.load(), hooks.scripts.load()]);
    if (predecessor) await checkEdits(link, predecessor, hooks.scripts, this.#closing.signal);
    return {};
  }

  /** Hooks in the background get the host's time for a shutdown. */
  async stop(step: StopStep): Promise<void> {
    if (step === 'ask') await this.hooks.runner.finishBackground();
    const { id: extension } = this.link.extension;
    const message = `"${extension}" has stopped.`;
    this.#closing.abort(new PillionError('EXTENSION_DOWN', { extension, message, hint: 'Make a new call.' }));
  }
}
