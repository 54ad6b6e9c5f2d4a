import type { PillionError } from '../../../base/errors.js';
import type { Item, StreamHandle, StreamSink } from '../../../ports/peer.js';
import type { Session } from './session.js';

interface Reader {
  readonly sink: StreamSink<Item>;
  seq: number;
  /** The URI of the last item, while that is unread. Another like it would say nothing new. */
  unread?: string;
}

/** The resources that are followed. The server is asked once for each, however many readers it has. */
export class Subscriptions {
  readonly #byUri = new Map<string, { readonly readers: Set<Reader>; readonly end: () => void }>();

  constructor(private readonly session: Session) {}

  open(uri: string, what: string, sink: StreamSink<Item>): StreamHandle {
    const reader: Reader = { sink, seq: 0 };
    const subscription = this.#byUri.get(uri) ?? this.#subscribe(uri, what);
    this.#byUri.set(uri, subscription);
    subscription.readers.add(reader);
    return {
      setBacklog(bytes) {
        if (bytes === 0) reader.unread = undefined;
      },
      close: () => {
        if (!subscription.readers.delete(reader) || subscription.readers.size > 0) return;
        this.#byUri.delete(uri);
        subscription.end();
      },
    };
  }

  /** The URI may be that of a part, such as a file in a folder. */
  updated(changed: string): void {
    const readers = [...this.#byUri].flatMap(([uri, it]) => (isWithin(changed, uri) ? [...it.readers] : []));
    for (const reader of readers.filter(({ unread }) => unread !== changed)) {
      reader.unread = changed;
      reader.sink.chunk(++reader.seq, { value: { uri: changed } }, changed.length);
    }
  }

  close(error: PillionError): void {
    for (const { readers } of this.#byUri.values()) for (const { sink } of readers) sink.fail(error);
  }

  #subscribe(uri: string, what: string) {
    const { session } = this;
    const readers = new Set<Reader>();
    if (session.isStateless) return { readers, end: session.listen({ resourceSubscriptions: [uri] }) };
    session
      .request('resources/subscribe', { uri }, what)
      .catch((error: PillionError) => readers.forEach(({ sink }) => sink.fail(error)));
    return { readers, end: () => session.tell('resources/unsubscribe', { uri }) };
  }
}

function isWithin(part: string, uri: string): boolean {
  return (
    part === uri || (part.startsWith(uri) && (uri.endsWith('/') || '/#'.includes(part.charAt(uri.length))))
  );
}
