import type { ActionDescriptor, ActionResult, UiFacet } from '../../ports/peer.js';
import type { Work } from '../../ports/work.js';
import type { NativeChannel } from './native-channel.js';
import { sessionOf, type Introduction } from './handshake.js';

/** A sidecar's actions and forms. */
export class NativeUi implements UiFacet {
  constructor(private readonly channel: NativeChannel) {}

  /** As in the protocol's own host, one bad id costs an extension all of its actions, and of two alike the first wins. */
  actionsOf({ uiActions = [] }: Introduction): ActionDescriptor[] {
    const { link } = this.channel;
    const actions = new Map<string, ActionDescriptor>();
    for (const [index, { actionId: id, label }] of uiActions.entries()) {
      if (!/^[a-z0-9-]+$/.test(id)) {
        const what = `result.uiActions[${index}].actionId: "${id}" is not valid, so none of its actions is offered`;
        const hint = 'Name an action with lowercase letters, digits and hyphens.';
        link.warn(this.channel.violation(what, hint));
        return [];
      }
      if (!actions.has(id)) actions.set(id, label ? { id, label: link.show(label) } : { id });
    }
    return [...actions.values()];
  }

  async invokeAction(
    actionId: string,
    args: Readonly<Record<string, string>> | undefined,
    work: Work,
  ): Promise<ActionResult> {
    const { channel } = this;
    const params = { actionId, ...sessionOf(channel.link), args, ...channel.tag(work.call) };
    const what = `the action "${actionId}"`;
    const { accepted, message } = await channel.call('extension/ui/action', params, what, work);
    return message ? { accepted, message: channel.link.show(message) } : { accepted };
  }

  submitForm(surfaceId: string, values: Record<string, unknown>, work: Work): Promise<{ accepted: boolean }> {
    const { channel } = this;
    const params = { surfaceId, ...sessionOf(channel.link), values, ...channel.tag(work.call) };
    return channel.call('extension/ui/submit', params, `the form "${surfaceId}"`, work);
  }
}
