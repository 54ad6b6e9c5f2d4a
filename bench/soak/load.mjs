import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { CHUNKS, GUARDS, JOURNAL, MODEL } from './extensions.mjs';

/** Calls, streams, turns and events. It checks every answer against the versions that the soak knows a generation to have. */
export class Load {
  tally = { intercepts: 0, tools: 0, blocked: 0, writes: 0, streams: 0, turns: 0, events: 0 };
  /** Work that failed because it was in flight in a killed process. */
  lost = { calls: 0, events: 0 };

  #open = new Set();
  #published = 0;
  #handled = 0;
  #count = 0;
  #doubtfulWrites = 0;

  /** @param facts `versionsOf(generation)`, the `processes`, the `eventLog`, and `report(problem)`. */
  constructor(host, facts) {
    this.host = host;
    this.facts = facts;
    writeFileSync(facts.eventLog, '');
  }

  /** Begins one of each kind of work. None is awaited. */
  wave(pick) {
    const { host } = this;
    this.#run(() => this.#intercept(host));
    this.#run(() => this.#tool(host));
    this.#run(pick([() => this.#forbiddenTool(pick(GUARDS)), () => this.#write(host)]));
    this.#run(pick([() => this.#model(host), () => this.#stream(host.invoke('counters', 'stamp', {}))]));
    this.publish(2);
  }

  /** A pinned turn, which does half of its work after `pause`. */
  turn(pause) {
    this.#run(async (attempt) => {
      const pin = this.host.pin();
      const step = (work) => ((attempt.began = performance.now()), work());
      try {
        assert.equal(await this.#intercept(pin), pin.generation);
        await pause;
        assert.equal(await step(() => this.#intercept(pin)), pin.generation);
        assert.equal(await step(() => this.#model(pin)), this.facts.versionsOf(pin.generation)[MODEL]);
        await step(() => this.#tool(pin));
        await step(() => this.#write(pin));
        const receipt = await step(() => pin.invoke('channels', 'pager', { to: 'ann' }));
        assert.equal(receipt.messageId, 'sent');
        this.tally.turns++;
      } finally {
        pin.release();
      }
    });
  }

  burst(calls) {
    for (let index = 0; index < calls; index++)
      this.#run(() => (index % 10 === 0 ? this.#tool(this.host) : this.#intercept(this.host)));
  }

  publish(events) {
    for (let index = 0; index < events; index++) this.host.publish('soak.tick', ++this.#published);
  }

  /** Resolves when the calls, streams and turns that are open now have ended. */
  ended() {
    return Promise.all(this.#open);
  }

  /** With all else at rest, compares the journal's events and state with what the host has accepted. */
  async audit(until) {
    const { eventLog, processes, report } = this.facts;
    const logged = () => readFileSync(eventLog, 'utf8').split('\n').filter(Boolean).map(Number);
    this.publish(1);
    await until('the last event is handled', () => logged().includes(this.#published));

    // A killed process takes at most the one event with it that it was handling.
    let excuses = processes.takeKills(JOURNAL);
    for (const event of logged()) {
      const missing = event - this.#handled - 1;
      if (missing < 0) report(`the event ${event} came after the event ${this.#handled}`);
      else if ((excuses -= missing) < 0 && missing > 0) report(`${missing} events before ${event} were lost`);
      else this.lost.events += missing;
      this.#handled = Math.max(this.#handled, event);
      this.tally.events++;
    }
    writeFileSync(eventLog, '');

    // A write whose call has failed may have been made all the same.
    const count = await this.#write(this.host);
    const surplus = count - this.#count;
    if (surplus < 0 || surplus > this.#doubtfulWrites)
      report(`the state counts ${count} writes, and ${this.#count} were acknowledged`);
    [this.#count, this.#doubtfulWrites] = [count, 0];
  }

  #run(job) {
    const attempt = { began: performance.now() };
    const work = job(attempt)
      .catch((error) => {
        if (this.facts.processes.wasInFlight(error.extension, attempt.began)) this.lost.calls++;
        else this.facts.report(`${error.code}: ${error.message}`);
      })
      .finally(() => this.#open.delete(work));
    this.#open.add(work);
  }

  #stamps(names, generation) {
    return names.map((name) => `${name}:${this.facts.versionsOf(generation)[name]}`).join(' ');
  }

  async #intercept(calls) {
    const { payload, generation, skipped } = await calls.intercept('input.receive', { text: 'in' });
    assert.equal(payload.text, `in ${this.#stamps(GUARDS, generation)}`);
    assert.deepEqual(skipped, []);
    this.tally.intercepts++;
    return generation;
  }

  /** Every step, before the tool and after it, must be of one generation that was active during the call. */
  async #tool(calls) {
    const current = () => calls.generation ?? this.host.snapshot().generation;
    const first = current();
    const [{ text }] = (await calls.invoke('tools', 'stamp', { text: 'in' })).content;
    const possible = Array.from(
      { length: current() - first + 1 },
      (_, index) => `in ${this.#stamps([...GUARDS, MODEL, ...GUARDS], first + index)}`,
    );
    assert.ok(possible.includes(text), `a tool call mixed generations, or missed a guard: ${text}`);
    this.tally.tools++;
  }

  async #forbiddenTool(guard) {
    const error = await this.host.invoke('tools', 'stamp', { text: `forbidden by ${guard}` }).then(
      () => assert.fail(`a tool ran that "${guard}" forbids`),
      (thrown) => thrown,
    );
    if (error.code !== 'CALL_BLOCKED') throw error;
    this.tally.blocked++;
  }

  /** Resolves to the count that the journal has stored. */
  async #write(calls) {
    this.#doubtfulWrites++;
    const [{ text }] = (await calls.invoke('tools', 'count', {})).content;
    this.#doubtfulWrites--;
    this.#count++;
    this.tally.writes++;
    return Number.parseInt(text);
  }

  #model(calls) {
    return this.#stream(calls.stream(`plugin/${MODEL}/fake/stamp`, { messages: [] }));
  }

  /** Resolves to the one version that all its chunks came from. */
  async #stream(chunks) {
    const texts = [];
    for await (const { text } of chunks) texts.push(text);
    const version = Number(texts[0]?.split(':')[1]);
    assert.deepEqual(
      texts,
      Array.from({ length: CHUNKS }, (_, index) => `${index} ${MODEL}:${version}`),
    );
    this.tally.streams++;
    return version;
  }
}
