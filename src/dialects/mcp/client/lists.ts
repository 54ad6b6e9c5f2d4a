import { isDeepStrictEqual } from 'node:util';
import { firstValueFrom, fromEvent, merge } from 'rxjs';
import { PillionError } from '../../../base/errors.js';
import { after } from '../../../base/timer.js';
import { Call, Work } from '../../../ports/work.js';
import { codeOf } from './channel.js';
import type { Session } from './session.js';
import { mcpCodes, objectIn, objectsIn, type Json } from './wire.js';

const LISTS = {
  tools: { method: 'tools/list', capability: 'tools' },
  prompts: { method: 'prompts/list', capability: 'prompts' },
  resources: { method: 'resources/list', capability: 'resources' },
  resourceTemplates: { method: 'resources/templates/list', capability: 'resources' },
} as const;
type ListName = keyof typeof LISTS;
export type Listed = Record<ListName, readonly Json[]>;

const NAMES = Object.keys(LISTS) as ListName[];
const MOST_ITEMS = 10_000;
const MOST_PAGES = 1_000;
/** For all pages of a list. A start does not wait long for those that it can do without. */
const LIST_MS = { tools: 120_000, other: 10_000 };
/** Between two readings. It grows while notices keep coming and nothing changes. */
const PAUSE_MS = { first: 25, longest: 5_000 };

/** A server's lists, read again whenever it says that they have changed. */
export class Lists {
  #listed: Listed = { tools: [], prompts: [], resources: [], resourceTemplates: [] };
  readonly #stale = new Set(NAMES);
  #wake = () => {};

  constructor(private readonly session: Session) {}

  /** Fails only if the first list of tools cannot be read. After that, a list that fails stays as it was. */
  async *follow(): AsyncGenerator<Listed> {
    const { session } = this;
    const { closed, link } = session.channel;
    const changing = ['tools', 'prompts', 'resources'].filter(
      (name) => session.isStateless && objectIn(session.capabilities[name]).listChanged,
    );
    const wanted = Object.fromEntries(changing.map((name) => [`${name}ListChanged`, true]));
    closed.throwIfAborted();
    if (changing.length > 0) closed.addEventListener('abort', session.listen(wanted));
    closed.addEventListener('abort', () => this.#wake());
    await this.#refresh(true);
    closed.throwIfAborted();
    yield this.#listed;

    for (let pauseMs = PAUSE_MS.first; !closed.aborted;) {
      if (this.#stale.size === 0) {
        await new Promise<void>((resolve) => (this.#wake = resolve));
        pauseMs = PAUSE_MS.first;
      }
      const before = this.#listed;
      await this.#refresh(false);
      if (closed.aborted) return;
      if (isDeepStrictEqual(before, this.#listed)) pauseMs = Math.min(2 * pauseMs, PAUSE_MS.longest);
      else yield this.#listed;
      if (!closed.aborted)
        await firstValueFrom(merge(after(pauseMs, link.clock), fromEvent(closed, 'abort')));
    }
  }

  noteChange(capability: string): void {
    for (const name of NAMES) if (LISTS[name].capability === capability) this.#stale.add(name);
    this.#wake();
  }

  /** A stateless server tells only of changes from now on, so an earlier one may have been missed. */
  noteListening(notifications: Json): void {
    for (const name of Object.keys(notifications)) this.noteChange(name.replace(/ListChanged$/, ''));
  }

  async #refresh(isFirst: boolean): Promise<void> {
    const { capabilities, channel } = this.session;
    const names = [...this.#stale].filter((name) => capabilities[LISTS[name].capability]);
    this.#stale.clear();
    const refresh = async (name: ListName) => {
      try {
        const items = await this.#read(name);
        this.#listed = { ...this.#listed, [name]: items };
      } catch (error) {
        if (codeOf(error) === mcpCodes.methodNotFound) return;
        if (isFirst && name === 'tools') throw error;
        if (!channel.closed.aborted) channel.link.warn(error as PillionError);
      }
    };
    await Promise.all(names.map(refresh));
  }

  async #read(name: ListName): Promise<Json[]> {
    const { extension, link } = this.session.channel;
    const { method } = LISTS[name];
    const ms = name === 'tools' ? Math.max(LIST_MS.tools, link.extension.startMs ?? 0) : LIST_MS.other;
    const fault = (code: 'CALL_TIMEOUT' | 'LIMIT_EXCEEDED', what: string, hint: string) =>
      new PillionError(code, { extension, message: `"${extension}" ${what}.`, hint });
    const work = new Work(new Call(), ms, link.clock, () =>
      fault('CALL_TIMEOUT', `did not answer ${method} within ${ms} ms`, 'Its stderr may say why.'),
    );
    const cursors = new Set<string>();
    let items: Json[] = [];
    try {
      for (let cursor: string | undefined; cursors.size < MOST_PAGES && items.length <= MOST_ITEMS;) {
        const page = await this.session.request(method, { cursor }, method, work);
        items = items.concat(objectsIn(page[name]));
        cursor = typeof page.nextCursor === 'string' ? page.nextCursor : undefined;
        // Some servers end with an empty cursor, and answer that with their first page again.
        if (cursor === undefined || cursors.has(cursor)) break;
        cursors.add(cursor);
      }
    } finally {
      work.finish();
    }
    if (cursors.size >= MOST_PAGES || items.length > MOST_ITEMS) {
      const what = `has more than ${MOST_ITEMS} items or ${MOST_PAGES} pages in ${method}`;
      link.warn(
        fault('LIMIT_EXCEEDED', what, 'The rest is left out. A resource can still be read by its URI.'),
      );
    }
    return items.slice(0, MOST_ITEMS);
  }
}
