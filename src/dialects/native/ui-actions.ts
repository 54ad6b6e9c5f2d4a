import type { ActionDescriptor } from '../../ports/peer.js';
import type { NativeChannel } from './native-channel.js';
import type { Introduction } from './handshake.js';

const ACTION_ID = /^[a-z0-9-]+$/;

/** As in the protocol's own host, one bad id costs an extension all of its actions, and of two alike the first wins. */
export function declaredActions(
  channel: NativeChannel,
  { uiActions = [] }: Introduction,
): ActionDescriptor[] {
  const { link } = channel;
  const actions = new Map<string, ActionDescriptor>();
  for (const [index, { actionId: id, label }] of uiActions.entries()) {
    if (!ACTION_ID.test(id)) {
      const what = `result.uiActions[${index}].actionId: "${id}" is not valid, so none of its actions is offered`;
      link.warn(channel.violation(what, 'Name an action with lowercase letters, digits and hyphens.'));
      return [];
    }
    if (!actions.has(id)) actions.set(id, label ? { id, label: link.show(label) } : { id });
  }
  return [...actions.values()];
}
