import { timeoutClock } from '../../../base/clock.js';
import { messageOf, PillionError } from '../../../base/errors.js';
import { exceedsBytes, formatBytes } from '../../../base/limits.js';
import { Semaphore } from '../../../base/semaphore.js';
import { shorten, shortenStart } from '../../../base/shorten.js';
import { onAbort } from '../../../base/signals.js';
import type { TraceContext } from '../../../contract/trace-context.js';
import type { Link } from '../../../ports/connector.js';
import { IN_A_SANDBOX } from '../../../ports/sandbox.js';
import { describeAction, pluginLimits, type Hook } from '../parts.js';
import { act, ActionError } from './actions.js';
import { readAnswer, type Answer } from './answer.js';
import type { Scripts } from './scripts.js';

/** Runs the hooks of one plugin, each within its time. */
export class Runner {
  readonly #places = new Semaphore(pluginLimits.hooksAtOnce);
  readonly #background = new Set<Promise<unknown>>();

  /** @param closed Aborts when the plugin stops. */
  constructor(
    private readonly link: Link,
    private readonly scripts: Scripts,
    private readonly closed: AbortSignal,
  ) {}

  /** Never rejects. It resolves when the hook's processes are gone. */
  async run(
    hook: Hook,
    input: object,
    trace: TraceContext | undefined,
    abandoned?: AbortSignal,
  ): Promise<Answer | PillionError> {
    const { link } = this;
    const controller = new AbortController();
    const { signal } = controller;
    const late = new ActionError(`timed out after ${hook.timeoutMs / 1000} s`);
    const clock = timeoutClock(link.clock);
    const timer = clock.setTimeout(() => controller.abort(late), hook.timeoutMs);
    const ends = [this.closed, abandoned ?? []].flat();
    const unlisten = ends.map((end) => onAbort(end, () => controller.abort()));
    try {
      if (ends.some(({ aborted }) => aborted))
        throw new ActionError('was not started, since its call had ended');
      const json = JSON.stringify(input);
      if (exceedsBytes(json, pluginLimits.inputBytes))
        throw new ActionError(`was not given an input of over ${formatBytes(pluginLimits.inputBytes)}`);
      const start = () => act(hook, json, link, this.scripts, signal, trace);
      const output = await (hook.isAsync ? start() : this.#places.runNow(start, { signal }));
      const answer = readAnswer(hook.event, output);
      return typeof answer === 'string' ? this.#failure(hook, answer, output.stderr) : answer;
    } catch (thrown) {
      const fault = thrown instanceof ActionError ? thrown : new ActionError(`failed (${messageOf(thrown)})`);
      return this.#failure(hook, signal.reason === late ? late.message : fault.message, fault.stderr);
    } finally {
      clock.clearTimeout(timer);
      for (const stop of unlisten) stop();
    }
  }

  /** No call waits for it. */
  runInBackground(
    hook: Hook,
    input: object,
    trace: TraceContext | undefined,
    take: (answer: Answer) => void,
  ): void {
    const { asyncHooks } = pluginLimits;
    if (this.#background.size >= asyncHooks)
      return this.link.warn(this.#failure(hook, `was not started, since ${asyncHooks} are still running`));
    const running = this.run(hook, input, trace).then((answer) => {
      this.#background.delete(running);
      if (!(answer instanceof PillionError)) take(answer);
      else if (!this.closed.aborted) this.link.warn(answer);
    });
    this.#background.add(running);
  }

  async finishBackground(): Promise<void> {
    await Promise.all(this.#background);
  }

  /** Its code is never that of a timeout: those count against a sidecar's health, and no restart mends a hook. */
  #failure({ event, action, where, failsClosed }: Hook, what: string, written = ''): PillionError {
    const { link } = this;
    const { id: extension } = link.extension;
    const stderr = link.clean(shortenStart(written.trim(), 4_000));
    const hook = `The ${event} hook of "${extension}" ${what}: ${shorten(describeAction(action), 200)}`;
    const optional =
      " If calls may pass without it, write `required: false` in the hook, or in the host's entry.";
    return new PillionError('EXTENSION_ERROR', {
      extension,
      message: link.clean(hook) + (stderr && `\nIts stderr ends with:\n${stderr}`),
      hint: `Fix the hook at ${where}.${link.sandbox ? ` ${IN_A_SANDBOX}` : ''}${failsClosed ? optional : ''}`,
      details: { event, stderr },
    });
  }
}
