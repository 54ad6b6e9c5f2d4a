import type { Subscription } from '../../ports/descriptor.js';
import type { Link } from '../../ports/connector.js';
import type { Offer } from '../../ports/peer.js';
import { PillionError } from '../../base/errors.js';
import type { ResultOf } from '../../protocol/v2/methods.js';

/** Throws for a subscription beyond the manifest. What a manifest says of one stands, whatever the process says. */
export function toOffer(link: Link, { subscriptions = [], ...offer }: ResultOf<'pillion/offer'>): Offer {
  const { id: extension, manifestPath, subscribesAtStart, subscriptions: declared } = link.extension;
  const added = new Map<string, Subscription>();
  for (const { point, priority = 0, required, timeoutMillis } of subscriptions) {
    if (declared.some(({ name }) => name === point)) continue;
    if (!subscribesAtStart) {
      throw new PillionError('HANDSHAKE_FAILED', {
        extension,
        message: link.clean(
          `"${extension}" uses the hook point "${point}", which its manifest does not declare.`,
        ),
        hint: link.clean(`Add "${point}" to runtime.intercepts in ${manifestPath}.`),
        details: { reason: 'capability_not_declared' },
      });
    }
    added.set(point, {
      name: point,
      where: manifestPath,
      priority,
      required,
      timeoutMs: timeoutMillis || undefined,
    });
  }
  return added.size === 0 ? offer : { ...offer, subscriptions: [...declared, ...added.values()] };
}
