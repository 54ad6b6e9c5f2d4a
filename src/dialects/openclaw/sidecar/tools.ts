import { randomUUID } from 'node:crypto';
import { keepLatest } from '../../../base/collections.js';
import { isRecord } from '../../../base/json.js';
import { registerTool } from '../../../sdk/kinds/tools.js';
import type { Context } from '../../../sdk/types.js';
import { backedBy, callerOf, pick, type Contributed, type Fields, type Deps } from './deps.js';

interface PluginTool {
  readonly name: string;
  readonly label?: string;
  readonly description?: string;
  readonly parameters?: Fields;
  readonly ownerOnly?: boolean;
  readonly execute: (
    callId: string,
    params: unknown,
    signal: AbortSignal,
    onUpdate: (partial: unknown) => void,
  ) => unknown;
}
type ToolFactory = (context: Fields) => PluginTool | readonly PluginTool[] | null | undefined;
interface ToolOptions {
  readonly name?: string;
  readonly names?: readonly string[];
  readonly optional?: boolean;
}

/** The fields of a call's `meta` that a factory is told. */
const CALLER_FIELDS = [
  'agentDir',
  'agentId',
  'sessionKey',
  'sessionId',
  'messageChannel',
  'agentAccountId',
  'requesterSenderId',
  'senderIsOwner',
  'sandboxed',
];
const CALLERS_KEPT = 100;

/**
 * A generation's tools never change, so those of a factory are the ones that it makes for no caller in
 * particular. A call then runs the tool that it makes for that caller.
 */
export async function toolsOf(
  deps: Deps,
  given: PluginTool | ToolFactory,
  options?: ToolOptions,
): Promise<Contributed[]> {
  const madeFor = typeof given === 'function' ? remembering(given, deps) : () => [given];
  const listed = madeFor({});
  if (listed.length === 0) deps.logger.warn(`The tool factory${namesIn(options)} made no tool.`);

  const runnerOf = (name: string) => async (params: unknown, ctx: Context) => {
    const caller = callerOf(ctx);
    const tool = madeFor(pick(caller, ...CALLER_FIELDS)).find((it) => it.name === name);
    if (!tool) throw new Error(`The plugin does not offer "${name}" to this caller.`);
    if (tool.ownerOnly && caller.senderIsOwner !== true)
      throw new Error(`"${name}" is for the owner only, and the call's meta.senderIsOwner is not true.`);
    const returned: unknown = await tool.execute(
      ctx.callId ?? (typeof caller.toolCallId === 'string' ? caller.toolCallId : randomUUID()),
      params,
      ctx.signal,
      (partial) => ctx.progress(textIn(partial)),
    );
    return resultOf(returned, name);
  };
  const contributed = listed.map(async (tool) => {
    const definition = {
      ...pick(tool, 'label', 'description', 'parameters'),
      ...pick(options ?? {}, 'optional'),
      run: backedBy(tool.execute, runnerOf(tool.name)),
    };
    return { id: String(tool.name ?? ''), registration: await registerTool(definition, String(tool.name)) };
  });
  return Promise.all(contributed);
}

/** A tool may keep state between calls, so a caller gets the same one again. */
function remembering(factory: ToolFactory, { config, workspaceDir }: Deps) {
  const made = new Map<string, readonly PluginTool[]>();
  return (caller: Fields) => {
    const key = JSON.stringify(caller);
    const tools = made.get(key) ?? [factory({ config, workspaceDir, ...caller }) ?? []].flat();
    made.delete(key);
    made.set(key, tools);
    keepLatest(made, CALLERS_KEPT);
    return tools;
  };
}

/** As in OpenClaw, whatever has no list as its `content` becomes the `details`, and their text. */
function resultOf(returned: unknown, tool: string): Fields {
  const fields = isRecord(returned) ? returned : {};
  if (Array.isArray(fields.content))
    return pick(fields, 'content', 'details', 'isError', 'structuredContent', '_meta');
  const details = ('details' in fields ? fields.details : returned) ?? { status: 'ok', tool };
  const text = typeof details === 'string' ? details : JSON.stringify(details, null, 2);
  return { content: [{ type: 'text', text }], details };
}

/** An update is a result so far. */
function textIn(partial: unknown): string {
  const blocks: unknown[] = isRecord(partial) && Array.isArray(partial.content) ? partial.content : [];
  return blocks
    .flatMap((block) => (isRecord(block) && typeof block.text === 'string' ? block.text : []))
    .join('\n');
}

function namesIn({ name, names = name === undefined ? [] : [name] }: ToolOptions = {}): string {
  return names.length > 0 ? ` for ${names.join(', ')}` : '';
}
