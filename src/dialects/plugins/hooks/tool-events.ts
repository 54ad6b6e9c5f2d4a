import { hash, randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { keepLatest } from '../../../base/collections.js';
import { attempt } from '../../../base/errors.js';
import { isRecord } from '../../../base/json.js';
import type { Link } from '../../../ports/connector.js';
import type { HookResult, Payload } from '../../../ports/peer.js';
import type { Call } from '../../../ports/work.js';
import { isGuardEvent, type Hook, type HookEvent, type Parts } from '../parts.js';
import { joined, type Firing, type Match } from './firing.js';
import { compileMatcher, fitsRule } from './matching.js';
import { changesOf, type FileChange } from './patch.js';
import { fileView, PATCH_NAMES, type ToolNames, type ToolView } from './tool-names.js';

interface ToolPayload {
  readonly name: string;
  readonly arguments: string;
  readonly result?: string;
  readonly isError?: boolean;
}

interface Matcher {
  readonly hook: Hook;
  readonly fits: (name: string) => boolean;
}

export const PASS: HookResult = { decision: 'continue' };
const CALLS_REMEMBERED = 1_000;

const madeUpIds = new WeakMap<Call, string>();

/** The events of a tool call. */
export class ToolEvents {
  readonly #hooks: readonly Matcher[];
  /** What PreToolUse hooks had for the model, until the call's result comes. */
  readonly #contexts = new WeakMap<Call, string>();
  /** The same by `keyOf`, for a host that calls each point by itself. */
  readonly #keyedContexts = new Map<string, string>();
  /** The arguments that a person has agreed to. */
  readonly #confirmed = new WeakMap<Call, string>();

  constructor(
    private readonly link: Link,
    private readonly names: ToolNames,
    private readonly asksPeople: boolean,
  ) {
    this.#hooks = (link.extension.details as Parts).hooks.map((hook) => ({
      hook,
      fits: compileMatcher(hook.matcher),
    }));
  }

  async before(
    event: 'PreToolUse' | 'PermissionRequest',
    payload: Payload,
    firing: Firing,
  ): Promise<HookResult> {
    const tool = payload.value as ToolPayload;
    const { call } = firing.work;
    const refuse = (reason: string): HookResult => ({
      decision: event === 'PreToolUse' ? 'block' : 'deny',
      reason,
    });
    const changes = this.#changesOf(tool);
    const isBlind = ({ hook, fits }: Matcher) =>
      hook.event === event && !hook.isAsync && seesFiles(hook, fits, tool) && !namesPatch(hook);
    if (typeof changes === 'string' && this.#hooks.some(isBlind))
      return refuse(`Its hooks cannot check this patch: ${changes}.`);
    const matches = this.#match(event, tool, call, changes);
    if (matches.length === 0) return PASS;
    if (!argsOf(tool)) return refuse('Its arguments are no JSON object, so its hooks cannot check them.');
    const keys = matches.find(({ view }) => view?.ambiguity)?.view?.ambiguity;
    if (keys)
      return refuse(
        this.link.clean(`It has both "${keys.join('" and "')}", and its hooks can check only one.`),
      );

    const { decision, reason, context, answers } = await firing.run(matches);
    if (decision === 'block' || decision === 'stop') return refuse(reason ?? `A ${event} hook refused it.`);
    if (answers.some(({ input, view }) => view?.change && input && !isDeepStrictEqual(input, view.input)))
      return refuse(`A ${event} hook would change an edit, which cannot be put back into a patch.`);
    const changer = firing.request?.recheck
      ? undefined
      : answers.findLast(({ input, view }) => input && !view?.change);
    const final = changer ? JSON.stringify(changer.view!.restore(changer.input!)) : tool.arguments;
    if (decision === 'ask' && this.#confirmed.get(call) !== final) {
      const why = reason ?? `A ${event} hook wants a person to agree.`;
      if (!this.asksPeople) return refuse(`${why} (Nobody can be asked here.)`);
      if (!(await firing.confirm(`${why}\n\nRun ${tool.name} with ${final}?`)))
        return refuse(`${why} (Nobody agreed.)`);
      this.#confirmed.set(call, final);
    }
    if (context) {
      this.#contexts.set(call, context);
      keepLatest(
        this.#keyedContexts.set(keyOf({ ...tool, arguments: final }, call), context),
        CALLS_REMEMBERED,
      );
    }
    if (final === tool.arguments) return PASS;
    // Its other hooks have judged the old form, so they are asked again.
    const hasOthers = this.#hooks.some(
      ({ hook }) => hook.event === event && hook !== changer?.hook && !hook.isAsync,
    );
    const shown = hasOthers ? { value: payload.value, json: payload.json } : undefined;
    return { decision: 'replace', patch: { arguments: final }, shown };
  }

  /** A block only adds its reason: the tool has run. */
  async after(payload: Payload, firing: Firing): Promise<HookResult> {
    if (firing.request?.recheck) return PASS;
    const tool = payload.value as Required<ToolPayload>;
    const key = this.#keyedContexts.size > 0 ? keyOf(tool, firing.work.call) : '';
    const earlier = this.#contexts.get(firing.work.call) ?? this.#keyedContexts.get(key);
    this.#keyedContexts.delete(key);
    const matches = this.#match(
      tool.isError ? 'PostToolUseFailure' : 'PostToolUse',
      tool,
      firing.work.call,
      this.#changesOf(tool),
    );
    if (matches.length === 0 && !earlier) return PASS;
    const { decision, reason, context, answers } = await firing.run(matches);
    if (decision === 'stop') return { decision: 'block', reason };
    const output = answers.findLast((it) => it.output !== undefined)?.output;
    const added = joined([earlier, reason, context]);
    const result = (output === undefined ? tool.result : textOf(output)) + (added ? `\n\n${added}` : '');
    return result === tool.result ? PASS : { decision: 'replace', patch: { result } };
  }

  /** None, unless the call is a patch. A text says why that cannot be read. */
  #changesOf(tool: ToolPayload): FileChange[] | string {
    return this.names.isPatch(tool.name) ? changesOf(argsOf(tool) ?? {}) : [];
  }

  /** Each hook sees the call under the first of its names that the matcher fits, and a patch file by file too. */
  #match(event: HookEvent, tool: ToolPayload, call: Call, changes: FileChange[] | string): Match[] {
    const { workspaceRoot, extension } = this.link;
    const project = (extension.details as Parts).project ?? workspaceRoot;
    const names = isGuardEvent(event) ? this.names.guardedNamesOf(tool.name) : this.names.namesOf(tool.name);
    let args: Record<string, unknown> | undefined;
    return this.#hooks.flatMap(({ hook, fits }) => {
      if (hook.event !== event) return [];
      // A matcher that leaves one tool out must not find it under another name.
      const candidates = hook.isReasonix
        ? [tool.name]
        : hook.matcher?.includes('(?!')
          ? names.slice(0, 1)
          : names;
      const argsOnce = () => (args ??= argsOf(tool) ?? {});
      const fitsIf = (it: ToolView) => !hook.rule || it.ambiguity || fitsRule(hook.rule, it, project);
      const takesFiles = this.names.isPatch(tool.name) && seesFiles(hook, fits, tool);
      // Codex gives the patch itself to a hook of `Edit` or `Write`.
      const readsPatch = takesFiles && (namesPatch(hook) || extension.manifestPath.includes('.codex-plugin'));
      const whole = candidates
        .filter((name) => fits(name) || readsPatch)
        .map((name) => this.names.view(tool.name, name, argsOnce(), workspaceRoot))
        .find(fitsIf);
      // Only a guard needs a call twice, or a file that is gone.
      const isGuard = isGuardEvent(event);
      const files = (takesFiles && typeof changes !== 'string' && (isGuard || !whole) ? changes : [])
        .filter(({ action }) => isGuard || action !== 'Delete')
        .map((change) =>
          (change.action === 'Add' ? PATCH_NAMES.toReversed() : PATCH_NAMES)
            .filter(fits)
            .map((name) => fileView(name, change, argsOnce(), workspaceRoot, readsPatch))
            .find(fitsIf),
        );
      return [whole, ...files].flatMap((view) => {
        if (!view) return [];
        if (!madeUpIds.has(call)) madeUpIds.set(call, randomUUID());
        const fields = {
          tool_name: view.name,
          tool_input: view.input,
          tool_use_id: call.callId ?? madeUpIds.get(call),
          ...(event === 'PostToolUse' && { tool_response: responseOf(view, tool.result!) }),
          ...(event === 'PostToolUseFailure' && { error: tool.result }),
        };
        return { hook, view, fields };
      });
    });
  }
}

/** Whether a hook is asked about the files of a patch. */
const seesFiles = ({ isReasonix, matcher }: Hook, fits: Matcher['fits'], tool: ToolPayload) =>
  !isReasonix && PATCH_NAMES.some(fits) && (!matcher?.includes('(?!') || fits(tool.name));

const namesPatch = ({ matcher = '' }: Hook) => matcher.includes('apply_patch');

function argsOf(tool: ToolPayload): Record<string, unknown> | undefined {
  const args = attempt((): unknown => JSON.parse(tool.arguments.trim() || '{}'));
  return isRecord(args) ? args : undefined;
}

/** With no `callId`, only their arguments tell two calls of one tool apart. */
const keyOf = (tool: ToolPayload, { scope, callId }: Call) =>
  hash('sha256', JSON.stringify([scope, tool.name, callId ?? argsOf(tool)]));

/** Hooks reach into it, and fail on a text where they expect an object. */
function responseOf({ name, input: { file_path: filePath } }: ToolView, text: string): unknown {
  if (name === 'Bash') return { stdout: text, stderr: '', interrupted: false };
  if (name === 'Read') return { type: 'text', file: { filePath, content: text } };
  if (name.startsWith('mcp__')) return [{ type: 'text', text }];
  return ['Write', 'Edit', 'MultiEdit'].includes(name) ? { filePath, success: true, result: text } : text;
}

/** The way back from `responseOf`. */
function textOf(output: unknown): string {
  if (typeof output === 'string') return output;
  if (isRecord(output) && typeof output.stdout === 'string')
    return [output.stdout, output.stderr].filter(Boolean).map(String).join('\n');
  const blocks = isRecord(output) ? (output.content ?? output.result ?? output.file) : output;
  const inner = isRecord(blocks) ? blocks.content : blocks;
  if (typeof inner === 'string') return inner;
  const isText = Array.isArray(blocks) && blocks.every((it) => isRecord(it) && typeof it.text === 'string');
  return isText ? blocks.map((it: { text: string }) => it.text).join('\n') : JSON.stringify(output);
}
