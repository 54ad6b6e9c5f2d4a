import type { HooksFacet, HookRequest, HookResult, Payload } from '../../ports/peer.js';
import type { Work } from '../../ports/work.js';
import type { NativeChannel } from './native-channel.js';
import type { Payloads } from './payloads.js';
import { forPlainHook, REQUEST_POINTS, withUnseen } from './plain-requests.js';

/** Asks a sidecar at hook points, and tells it of them. */
export class NativeHooks implements HooksFacet {
  #seq = 0;
  /** An observation of one of these only tells it the outcome of a call that it has served. */
  readonly #askedAt = new Set<string>();

  constructor(
    private readonly channel: NativeChannel,
    private readonly payloads: Payloads,
  ) {}

  async intercept(
    point: string,
    payload: Payload,
    work: Work,
    { recheck }: HookRequest,
  ): Promise<HookResult> {
    const { channel } = this;
    this.#askedAt.add(point);
    const seesPart = this.#seesPartAt(point);
    const { member, contentRef } = this.payloads.pack(seesPart ? forPlainHook(payload.json) : payload.json);
    try {
      const params = `{"event":${JSON.stringify(point)},"seq":${++this.#seq},${member},"timeoutMillis":${work.timeoutMs}${channel.tagJson(work.call, recheck)}}`;
      const result = await channel.callJson('extension/intercept', params, `"${point}"`, work);
      const { decision, reason, patch } = result;
      if (decision !== 'replace')
        return reason ? { decision, reason: channel.link.show(reason) } : { decision };
      if (patch && !channel.features.has('patch'))
        throw channel.violation('result.patch: needs the "patch" feature');
      const replacement = this.payloads.replacementOf(result);
      if (!seesPart) return { decision, patch, replacement };
      const restore = <T>(answer: T) => withUnseen(answer, payload.value, channel.link, point);
      return { decision, patch: restore(patch), replacement: restore(replacement) };
    } finally {
      if (contentRef) this.payloads.store.release(contentRef, false);
    }
  }

  async observe(point: string, payloadJson: string, work: Work): Promise<void> {
    const { channel } = this;
    const isAcknowledged = channel.features.has('observe');
    const shown = this.#seesPartAt(point) ? forPlainHook(payloadJson) : payloadJson;
    const { member, contentRef } = this.payloads.pack(shown);
    const params = `{"event":${JSON.stringify(point)},${member}${channel.tagJson(work.call)}}`;
    try {
      if (isAcknowledged) {
        await channel.callJson('pillion/observe', params, `an observation of "${point}"`, work);
      } else {
        channel.link.scopes.note(work.call.scope);
        if (this.#askedAt.has(point)) channel.link.scopes.noteOutcome(work.call.scope);
        else channel.link.scopes.noteUnseenWork(work.call.scope);
        // No deadline: one that gave up would let the next be written, and the unread pile would grow.
        await channel.queue.notify('extension/event', params);
        await channel.connection.drained();
      }
    } finally {
      if (contentRef) this.payloads.store.release(contentRef, !isAcknowledged);
    }
  }

  #seesPartAt(point: string): boolean {
    return REQUEST_POINTS.has(point) && !this.channel.features.has('request');
  }
}
