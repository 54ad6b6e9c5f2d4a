import * as z from 'zod/mini';
import { attempt } from '../../../base/errors.js';
import { isRecord } from '../../../base/json.js';
import { nearest } from '../../../base/suggest.js';
import { checkFields, keyIn } from '../../../manifest/check-fields.js';
import { parseJsonSource } from '../../../manifest/json-source.js';
import { ManifestDocument } from '../../../manifest/manifest-document.js';
import { quote, type FieldPath } from '../../../manifest/manifest-error.js';
import type { ManifestText } from '../../../ports/format.js';
import { compileMatcher, parseRule } from '../hooks/matching.js';
import { eventPoints, isGuardEvent, isToolEvent, type Hook, type HookEvent } from '../parts.js';
import type { Reading } from './reading.js';

/** Claude Code's others. They are no slips of the pen. */
const OTHER_EVENTS = new Set(
  `SubagentStop SubagentStart PostToolBatch PermissionDenied UserPromptExpansion Setup StopFailure Interrupt
  PreModelSwitch PostModelSwitch TeammateIdle TaskCreated TaskCompleted Elicitation ElicitationResult ConfigChange
  WorktreeCreate WorktreeRemove InstructionsLoaded CwdChanged FileChanged DirectoryAdded MessageDisplay
  PreSkillShellCommand`.split(/\s+/),
);
const DEFAULT_SECONDS: Partial<Record<HookEvent, number>> = { UserPromptSubmit: 30, SessionEnd: 1.5 };
const USUAL_SECONDS = 600;
export const LONGEST_SECONDS = 86_400;

const groupSchema = z.looseObject({
  matcher: z.optional(z.string()),
  hooks: z.optional(z.array(z.unknown())),
});
const handlerSchema = z.partial(
  z.looseObject({
    type: z.string(),
    command: z.string(),
    commandWindows: z.string(),
    args: z.array(z.string()),
    shell: z.enum(['bash', 'sh', 'powershell']),
    url: z.string(),
    headers: z.record(z.string(), z.string()),
    allowedEnvVars: z.array(z.string()),
    if: z.string(),
    timeout: z.number().check(z.minimum(0)),
    async: z.boolean(),
    asyncRewake: z.boolean(),
    onFailure: z.string(),
    required: z.boolean(),
  }),
);

/** Returns whether the file has a table of hooks. */
export function readHookFile(file: ManifestText, reading: Reading): boolean {
  const source = parseJsonSource(file);
  const document = new ManifestDocument({ ...source, id: reading.id });
  const value = document.read(z.looseObject({ hooks: z.optional(z.unknown()) }));
  if (value.disableAllHooks === true) reading.skip(document.where(['disableAllHooks']), 'Its hooks are off.');
  else readHooks(document, value, [], reading);
  const hasHooks = reading.hooks.length + reading.skipped.length > 0;
  // Whoever wrote these takes them to protect the project.
  for (const key of ['deny', 'ask'])
    if (isRecord(value.permissions) && [value.permissions[key] ?? []].flat().length > 0)
      reading.skip(
        document.where(['permissions', key]),
        'Permission rules are not applied. Write a hook with an "if".',
      );
  return hasHooks;
}

/** Takes the events under `hooks`, and those that were written without it. Throws for what is not valid. */
export function readHooks(
  document: ManifestDocument,
  value: Record<string, unknown>,
  at: FieldPath,
  reading: Reading,
): void {
  const table = value.hooks ?? {};
  if (!isRecord(table))
    throw document.error([...at, 'hooks'], 'Expected an object, with a list under the name of each event.');
  const isEvent = (key: string) =>
    OTHER_EVENTS.has(key) || Object.hasOwn(eventPoints, keyIn(eventPoints, key));
  const loose = Object.keys(value).filter((key) =>
    at.length > 0 ? Array.isArray(value[key]) : isEvent(key),
  );
  const events = [
    ...Object.entries(table).map(([key, groups]) => ({ key, groups, field: [...at, 'hooks', key] })),
    ...loose.map((key) => ({ key, groups: value[key], field: [...at, key] })),
  ];
  for (const { key, groups, field } of events) {
    // Where JSON allows no comments, people write them as fields.
    if (groups === null || (typeof groups !== 'object' && !Object.hasOwn(eventPoints, key))) continue;
    const event = eventOf(document, key, field, reading);
    if (!event) continue;
    for (const [index, group] of [groups].flat().entries()) {
      const groupAt = Array.isArray(groups) ? [...field, index] : field;
      const { matcher, hooks } = read(document, groupSchema, group, groupAt);
      checkMatcher(document, matcher, [...groupAt, 'matcher']);
      for (const [place, handler] of (hooks ?? [group]).entries()) {
        const handlerAt = hooks ? [...groupAt, 'hooks', place] : groupAt;
        const hook = hookOf(document, event, read(document, handlerSchema, handler, handlerAt), handlerAt);
        if (typeof hook === 'string') reading.skip(document.where(handlerAt), hook);
        else reading.hooks.push({ ...hook, matcher: matcher?.trim() || undefined });
      }
    }
  }
}

/** Throws for what was meant to be a guard's event: to skip that would let calls pass. */
export function eventOf(document: ManifestDocument, written: string, field: FieldPath, reading: Reading) {
  const key = keyIn(eventPoints, written.trim());
  if (Object.hasOwn(eventPoints, key)) return key as HookEvent;
  const meant = OTHER_EVENTS.has(key) ? undefined : nearest(key, Object.keys(eventPoints));
  const advice = meant ? ` Did you mean "${meant}"?` : '';
  if (meant && isGuardEvent(meant)) throw document.error(field, `Unknown event.${advice}`);
  reading.skip(document.where(field), `This host has no such event.${advice}`);
  return undefined;
}

export function checkMatcher(
  document: ManifestDocument,
  matcher: string | undefined,
  field: FieldPath,
): void {
  if (!attempt(() => compileMatcher(matcher)))
    throw document.error(field, `${quote(matcher!)} is neither a list of names nor a regular expression.`);
}

/** Or why it is skipped. */
function hookOf(
  document: ManifestDocument,
  event: HookEvent,
  handler: z.output<typeof handlerSchema>,
  at: FieldPath,
): Hook | string {
  const { type = handler.url ? 'http' : 'command', if: rule, timeout, required } = handler;
  if (['prompt', 'agent'].includes(type))
    return `A hook of the type "${type}" needs a model, and is not run.`;
  if (type === 'mcp_tool') return 'A hook of the type "mcp_tool" is not run.';
  if (type !== 'command' && type !== 'http') {
    if (isGuardEvent(event)) throw document.error([...at, 'type'], 'Expected "command" or "http".');
    return `A hook of the type ${quote(type)} is not run.`;
  }
  if (handler.asyncRewake) return 'A hook with "asyncRewake" is not run: nothing here can wake a model.';
  if (rule && !isToolEvent(event)) return 'An "if" only fits the events of a tool call.';
  if (rule && !parseRule(rule))
    throw document.error([...at, 'if'], 'Expected one rule, such as "Bash(git *)" or "Edit(*.ts)".');

  const { command, commandWindows, args, shell, url = '', headers = {}, allowedEnvVars = [] } = handler;
  if (type === 'http' && !/^https?:$/.test(URL.parse(url)?.protocol ?? ''))
    throw document.error([...at, 'url'], 'Expected an address that starts with http:// or https://.');
  if (type === 'command' && !command?.trim())
    throw document.error([...at, 'command'], 'Missing. Give the command to run.');
  if (!args && command?.includes('${user_config.'))
    throw document.error([...at, 'command'], 'A shell reads an option as $CLAUDE_PLUGIN_OPTION_<KEY>.');
  const isAsync = handler.async ?? false;
  return {
    event,
    rule: rule || undefined,
    action:
      type === 'http'
        ? { type, url, headers, allowedEnvVars }
        : { type, command: command!, commandWindows, args, shell },
    timeoutMs: Math.min(timeout || (DEFAULT_SECONDS[event] ?? USUAL_SECONDS), LONGEST_SECONDS) * 1000,
    isAsync,
    failsClosed: !isAsync && (required ?? (isGuardEvent(event) || handler.onFailure === 'block')),
    where: document.where(at),
  };
}

function read<Schema extends z.ZodMiniType>(
  document: ManifestDocument,
  schema: Schema,
  value: unknown,
  at: FieldPath,
): z.output<Schema> {
  const checked = checkFields(schema, value);
  if (!checked.problems) return checked.value;
  throw document.error([...at, ...checked.problems[0].path], checked.problems[0].problem);
}
