import type { Subscription } from '../../ports/descriptor.js';
import type { HookRequest, HookResult, HooksFacet, Offer, Payload } from '../../ports/peer.js';
import type { Link } from '../../ports/connector.js';
import { PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import type { LaunchSpec } from '../../ports/format.js';
import type { Work } from '../../ports/work.js';
import { NativePeer } from '../native/peer.js';
import { hostPointOf, toStandardResult, toToolCallEvent } from './guards.js';
import { guardFields, openclawHooks, promptFields, relayedPoints } from './hooks.js';
import type { Setup } from './setup.js';

/**
 * The native wire to the adapter, which hands on a handler's result as it is. What a result means, and
 * what a plugin may do to the prompt, is decided here: the plugin's code cannot reach this process.
 */
export class OpenClawPeer extends NativePeer {
  readonly #native: HooksFacet;
  #hasWithheld = false;

  constructor(
    link: Link,
    command: LaunchSpec,
    setup: Setup,
    private readonly mayInjectPrompt: boolean,
  ) {
    super({ ...link, config: setup }, command);
    const native = (this.#native = this.hooks);
    this.hooks = { intercept: this.#intercept.bind(this), observe: native.observe?.bind(native) };
  }

  protected override async loadOffer(): Promise<Offer | undefined> {
    const offer = await super.loadOffer();
    if (!offer?.subscriptions) return offer;
    const all = offer.subscriptions.map((subscription): Subscription => {
      const point = pointOf(subscription.name);
      const name = hostPointOf(point, this.link.hooks);
      return {
        ...subscription,
        name,
        handler: subscription.name,
        timeoutMs:
          subscription.timeoutMs ?? (name === point ? undefined : openclawHooks.before_tool_call.timeoutMs),
      };
    });
    const live = all.filter(({ name }) => !this.#isIdleEvent(name));
    const subscriptions = live.filter(({ name }) => this.mayInjectPrompt || name !== 'before_prompt_build');
    if (subscriptions.length < live.length)
      this.#reportPolicy('its before_prompt_build handler is never called');
    return { ...offer, subscriptions };
  }

  /** OpenClaw's older events are off by default, and only observed. So to lack one fails no plugin, even a required one. */
  #isIdleEvent(name: string): boolean {
    const { extension, hooks } = this.link;
    if (Object.hasOwn(openclawHooks, name) || Object.hasOwn(hooks, name)) return false;
    this.link.warn(
      new PillionError('UNKNOWN_HOOK_POINT', {
        extension: extension.id,
        message: `"${extension.id}" called api.registerHook for "${this.link.clean(name)}", which this host never emits.`,
        hint: "To have the handler called, add a hook point of that name to the host's option `hooks`.",
      }),
    );
    return true;
  }

  /** Most of OpenClaw's handlers get the event as the host passed it, whatever others have made of it. */
  async #intercept(asked: string, given: Payload, work: Work, terms: HookRequest): Promise<HookResult> {
    const isOwnPoint = pointOf(terms.subscription?.handler ?? '') === asked;
    const shown = isOwnPoint && !terms.recheck && !relayedPoints.has(asked) ? terms.original : given;
    return { ...(await this.#ask(asked, shown, work, terms)), shown };
  }

  async #ask(asked: string, payload: Payload, work: Work, terms: HookRequest): Promise<HookResult> {
    const handler = terms.subscription?.handler ?? asked;
    const point = pointOf(handler);
    const event = point === asked ? payload : toToolCallEvent(payload, work.call.callId);
    const guardField = guardFields.get(point);
    let ruling: HookResult;
    try {
      ruling = await this.#native.intercept(handler, event, work, terms);
    } catch (error) {
      const hasThrown = error instanceof PillionError && error.code === 'EXTENSION_ERROR';
      if (!guardField || !terms.required || !hasThrown) throw error;
      this.link.warn(error);
      return { decision: 'block', reason: error.message };
    }

    const result = ruling.replacement;
    if (!isRecord(result)) return { decision: 'continue' };
    if (guardField && result[guardField]) {
      const { blockReason } = result;
      if (typeof blockReason !== 'string') return { decision: 'block' };
      return { decision: 'block', reason: this.link.show(blockReason) };
    }
    if (point !== asked) return toStandardResult(payload, result);
    const replacement = this.mayInjectPrompt ? result : this.#withoutPrompt(point, result);
    return { decision: 'replace', replacement };
  }

  #withoutPrompt(point: string, result: Record<string, unknown>): Record<string, unknown> {
    if (!promptFields.some((field) => field in result)) return result;
    if (!this.#hasWithheld) this.#reportPolicy(`the prompt text in its ${point} result is dropped`);
    this.#hasWithheld = true;
    return Object.fromEntries(Object.entries(result).filter(([field]) => !promptFields.includes(field)));
  }

  #reportPolicy(consequence: string): void {
    const extension = this.link.extension.id;
    this.link.warn(
      new PillionError('POLICY_DENIED', {
        extension,
        message: `allowPromptInjection is false for "${extension}", so ${consequence}.`,
        hint: "If the plugin may write to the prompt, allow it in the host's option `openclaw`.",
      }),
    );
  }
}

/** Each handler has its own place in the chain, so the adapter offers it as `<point>#<number>`. */
function pointOf(handler: string): string {
  return handler.replace(/#\d+$/, '');
}
