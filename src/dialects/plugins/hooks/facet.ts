import type { Message } from '../../../contract/schemas/provider.js';
import type { Link } from '../../../ports/connector.js';
import type { HookRequest, HookResult, HooksFacet, Offer, Payload } from '../../../ports/peer.js';
import type { Work } from '../../../ports/work.js';
import { pluginLimits, type Hook, type HookEvent, type Parts } from '../parts.js';
import { subscriptionTo } from '../read/reading.js';
import { Firing, joined, type Match } from './firing.js';
import { compileMatcher } from './matching.js';
import { Runner } from './runner.js';
import { Scripts } from './scripts.js';
import type { Sessions } from './sessions.js';
import { PASS, ToolEvents } from './tool-events.js';
import type { ToolNames } from './tool-names.js';

/** What the plugins of one host share. */
export interface Shared {
  readonly names: ToolNames;
  readonly sessions: Sessions;
  readonly asksPeople: boolean;
}

/** The `source` of a SessionStart, by the point that stands for it. */
const SOURCES: Readonly<Record<string, string>> = {
  'session.start': 'startup',
  'session.load': 'resume',
  'session.rotate': 'clear',
  'compaction.complete': 'compact',
};
const OBSERVED = [...Object.keys(SOURCES), 'session.end', 'frontend.event'];
const NOTIFICATIONS = [
  'notice',
  'notification',
  'permission_prompt',
  'idle_prompt',
  'auth_success',
  'elicitation_dialog',
];

/** A plugin's hooks, at the host's points. */
export class PluginHooks implements HooksFacet {
  readonly runner: Runner;
  readonly scripts: Scripts;
  readonly #hooks: readonly Hook[];
  readonly #tools: ToolEvents;

  constructor(
    readonly link: Link,
    private readonly shared: Shared,
    readonly closed: AbortSignal,
  ) {
    this.scripts = new Scripts(link);
    this.runner = new Runner(link, this.scripts, closed);
    this.#hooks = (link.extension.details as Parts).hooks;
    this.#tools = new ToolEvents(link, shared.names, shared.asksPeople);
  }

  /** The points of its events, and those that carry context to the model or say where a session stands. */
  get offer(): Omit<Offer, 'contributions'> {
    const hooks = this.#hooks;
    const has = (event: HookEvent) => hooks.some((it) => it.event === event);
    const starts = hooks.filter(({ event }) => event === 'SessionStart');
    const { subscriptions: own } = this.link.extension;
    const helpers = [
      ...(hooks.length > 0 ? [...Object.keys(SOURCES), 'session.end'] : []),
      ...(starts.length > 0 || hooks.some(({ isAsync }) => isAsync) ? ['context.prepare'] : []),
      ...(has('PreToolUse') ? ['tool.after'] : []),
      ...(has('Stop') ? ['input.receive'] : []),
    ].filter((name) => Object.hasOwn(this.link.hooks, name) && !own.some((it) => it.name === name));
    const subscriptions = [...own, ...helpers.map((name) => subscriptionTo(name, starts))];
    const intercepts = subscriptions.map(({ name }) => name).filter((name) => !OBSERVED.includes(name));
    return { subscriptions, intercepts, observes: OBSERVED };
  }

  async intercept(point: string, payload: Payload, work: Work, request: HookRequest): Promise<HookResult> {
    const firing = new Firing(this, this.shared.sessions.of(work.call.scope), work, request);
    const value = payload.value as { text: string; guidance: string; messages: Message[] };
    switch (point) {
      case 'tool.before':
        return this.#tools.before('PreToolUse', payload, firing);
      case 'permission.decision':
        return this.#tools.before('PermissionRequest', payload, firing);
      case 'tool.after':
        return this.#tools.after(payload, firing);
      case 'input.receive':
        return this.#submit(value.text, firing);
      case 'context.prepare':
        return this.#addContext(value.messages, firing);
      case 'turn.end':
        return this.#stop(value.text, firing);
      case 'compaction.prepare': {
        const fields = { trigger: 'auto', custom_instructions: value.guidance };
        const { decision, reason } = await firing.run(this.#match('PreCompact', fields, 'auto'));
        return decision ? { decision: 'block', reason } : PASS;
      }
      default:
        return PASS;
    }
  }

  async observe(point: string, json: string, work: Work): Promise<void> {
    const { sessions } = this.shared;
    const { scope } = work.call;
    const firing = new Firing(this, point in SOURCES ? sessions.start(scope) : sessions.of(scope), work);
    const { sessionPath, summary, kind = '', text } = JSON.parse(json) as Record<string, string | undefined>;
    if (sessionPath) firing.session.transcriptPath = sessionPath;
    if (point === 'frontend.event') {
      // A front end has many events that are no news to a person.
      const fields = { notification_type: kind, message: text };
      const isWanted = ({ hook }: Match) => NOTIFICATIONS.includes(kind) || /\w/.test(hook.matcher ?? '');
      await firing.run(this.#match('Notification', fields, kind).filter(isWanted));
    } else if (point === 'session.end') {
      firing.session.end();
      await firing.run(this.#match('SessionEnd', { reason: 'other' }, 'other'));
    } else {
      const fields = { trigger: 'auto', compact_summary: summary };
      const compacted = point === 'compaction.complete' ? this.#match('PostCompact', fields, 'auto') : [];
      await Promise.all([this.#start(SOURCES[point]!, firing), firing.run(compacted)]);
    }
  }

  /** @param subject What a matcher is tried on, if the event has such a thing. */
  #match(event: HookEvent, fields: Match['fields'], subject?: string): Match[] {
    return this.#hooks
      .filter(
        (hook) => hook.event === event && (subject === undefined || compileMatcher(hook.matcher)(subject)),
      )
      .map((hook) => ({ hook, fields }));
  }

  /** Starts run in their order, and a hook's new context takes the place of its old one. */
  #start(source: string, firing: Firing): Promise<void> {
    const { notes } = firing;
    const started = notes.ready.then(async () => {
      if (source === 'clear') notes.lasting.clear();
      const { answers } = await firing.run(this.#match('SessionStart', { source }, source));
      for (const { hook, context } of answers)
        if (context) notes.lasting.set(JSON.stringify(hook.action), context);
    });
    notes.ready = started.catch(() => {});
    return started;
  }

  async #addContext(messages: readonly Message[], { notes, work }: Firing): Promise<HookResult> {
    await new Promise<void>((resolve, reject) => {
      work.onAbandon = reject;
      void notes.ready.then(() => resolve());
    });
    const current = this.#hooks.map(({ action }) => JSON.stringify(action));
    for (const key of notes.lasting.keys()) if (!current.includes(key)) notes.lasting.delete(key);
    const content = joined([...notes.lasting.values(), ...notes.once.splice(0)]);
    if (!content || messages.some((it) => it.role === 'system' && it.content === content)) return PASS;
    const first = messages.findIndex(({ role }) => role !== 'system');
    const at = first < 0 ? messages.length : first;
    return {
      decision: 'replace',
      patch: { messages: messages.toSpliced(at, 0, { role: 'system', content }) },
    };
  }

  async #submit(prompt: string, firing: Firing): Promise<HookResult> {
    firing.session.noteInput(prompt);
    const { decision, reason, context } = await firing.run(this.#match('UserPromptSubmit', { prompt }));
    if (decision) return { decision: 'block', reason };
    return context ? { decision: 'replace', patch: { text: `${prompt}\n\n${context}` } } : PASS;
  }

  async #stop(text: string, firing: Firing): Promise<HookResult> {
    const { session, work } = firing;
    const repeats = session.repeatsBefore(work.call);
    const fields = { stop_hook_active: repeats > 0, last_assistant_message: text };
    const { decision, reason = 'Go on.' } = await firing.run(this.#match('Stop', fields));
    if (decision !== 'block') return PASS;
    if (repeats >= pluginLimits.stopRepeats) {
      const message = `The turn ends, since Stop hooks have sent it on ${repeats} times in a row.`;
      this.link.log({ source: 'log', level: 'warn', message, scope: work.call.scope });
      return PASS;
    }
    session.noteRefusedEnd(reason);
    return { decision: 'block', reason };
  }
}
