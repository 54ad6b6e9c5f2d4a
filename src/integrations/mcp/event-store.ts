import type { EventStore, JSONRPCMessage } from '@modelcontextprotocol/server';
import { mcpLimits } from './limits.js';

interface Stored {
  readonly number: number;
  readonly streamId: string;
  readonly json: string;
}

/** The latest messages of one session, for a client whose stream broke off. An event's id is `<stream>/<number>`. */
export class RecentEvents implements EventStore {
  readonly #events: Stored[] = [];
  #count = 0;
  #length = 0;

  async storeEvent(streamId: string, message: JSONRPCMessage): Promise<string> {
    const events = this.#events;
    const json = JSON.stringify(message);
    while (events.length >= mcpLimits.replayEvents || this.#length > mcpLimits.replayLength)
      this.#length -= events.shift()!.json.length;
    events.push({ number: ++this.#count, streamId, json });
    this.#length += json.length;
    return `${streamId}/${this.#count}`;
  }

  async replayEventsAfter(lastEventId: string, { send }: Parameters<EventStore['replayEventsAfter']>[1]) {
    const [stream = '', last] = lastEventId.split('/');
    let after = Number(last);
    const isNext = ({ streamId, number }: Stored) => streamId === stream && number > after;
    // Looked up anew each time, since more may be stored meanwhile.
    for (let event = this.#events.find(isNext); event; event = this.#events.find(isNext)) {
      after = event.number;
      await send(`${stream}/${after}`, JSON.parse(event.json) as JSONRPCMessage);
    }
    return stream;
  }
}
