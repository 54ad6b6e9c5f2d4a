import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { fileSetOf } from '../../manifest/file-set.js';
import { DEFAULT_LIMITS } from '../../manifest/fingerprint.js';
import { listFiles } from '../../manifest/list-files.js';
import type { HookPoints } from '../../contract/hook-point.js';
import type { HookResult, Payload } from '../../ports/peer.js';
import type { PresumedPoints } from '../../ports/format.js';
import { PillionError } from '../../base/errors.js';
import { isRecord, parseJson } from '../../base/json.js';
import { LazyPayload } from '../../calls/payload.js';
import { openclawHooks, paramsAfter } from './hooks.js';
import { rethrowTransient } from '../../base/transient.js';

const TOOL_CALL = 'before_tool_call';
const STANDARD_TOOL_CALL = 'tool.before';
const SOURCE_FILE = /(?<!\.d|\.test|\.spec)\.[cm]?[jt]sx?$/;

/** A host that has only the standard point for tool calls asks a plugin's guard there. */
export function hostPointOf(point: string, hooks: HookPoints): string {
  const isStandIn =
    point === TOOL_CALL && !Object.hasOwn(hooks, TOOL_CALL) && Object.hasOwn(hooks, STANDARD_TOOL_CALL);
  return isStandIn ? STANDARD_TOOL_CALL : point;
}

/** A call at the standard point as a plugin's event. */
export function toToolCallEvent({ value }: Payload, toolCallId: string | undefined): Payload {
  const { name, arguments: json } = value as { name: string; arguments: string };
  return new LazyPayload(TOOL_CALL, { toolName: name, params: paramsOf(json), toolCallId });
}

/** What a plugin's result does to a call at the standard point. */
export function toStandardResult({ value }: Payload, result: Record<string, unknown>): HookResult {
  const before = paramsOf((value as { arguments: string }).arguments);
  const json = JSON.stringify(paramsAfter(before, result));
  return json === JSON.stringify(before)
    ? { decision: 'continue' }
    : { decision: 'replace', patch: { arguments: json } };
}

function paramsOf(json: string): Record<string, unknown> {
  let problem = 'it is no object';
  try {
    const params = parseJson(json.trim() || '{}', 'arguments');
    if (isRecord(params)) return params;
  } catch (thrown) {
    problem = (thrown as Error).message;
  }
  throw new PillionError('INVALID_PAYLOAD', {
    message: `An OpenClaw plugin cannot be asked about the payload's arguments: ${problem}`,
    hint: 'Pass the text of a JSON object.',
  });
}

/**
 * Only a plugin's code says where it guards. While it starts, that may be at any guard point. One that has failed
 * never will say, and counts as a guard where its source names the point.
 */
export async function presumeGuards(
  extension: ExtensionDescriptor,
  hooks: HookPoints,
): Promise<PresumedPoints> {
  const points = Object.entries(openclawHooks).flatMap(([name, { guard }]) => (guard ? name : []));
  const named = await namedInSource(extension, points).catch(
    (thrown: unknown) => rethrowTransient(thrown) ?? points,
  );
  const inHost = (name: string) => hostPointOf(name, hooks);
  return { starting: points.map(inHost), failed: named.map(inHost) };
}

async function namedInSource(extension: ExtensionDescriptor, points: readonly string[]): Promise<string[]> {
  const named = new Set<string>();
  for (const { path } of await listFiles(extension.folder, fileSetOf(extension), DEFAULT_LIMITS)) {
    if (!SOURCE_FILE.test(path)) continue;
    const source = await readFile(join(extension.folder, path));
    for (const point of points) if (source.includes(point)) named.add(point);
  }
  return [...named];
}
