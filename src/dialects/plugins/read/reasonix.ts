import { isAbsolute, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { ManifestDocument } from '../../../manifest/manifest-document.js';
import type { ExtensionDescriptor } from '../../../ports/descriptor.js';
import type { ManifestText, ReadContext, Unit } from '../../../ports/format.js';
import type { CommandHook, ReasonixManifest } from '../../native/reasonix-manifest-schema.js';
import { matchesAll } from '../hooks/matching.js';
import { isGuardEvent, isToolEvent, type Hook, type HookEvent } from '../parts.js';
import { readDocuments } from './documents.js';
import { checkMatcher, eventOf, LONGEST_SECONDS } from './hooks.js';
import { Reading } from './reading.js';
import { readServers, unitId } from './servers.js';
import { sectionsOf } from '../../native/reasonix-manifest-contributions.js';

const TIMEOUT_MS = { blocking: 5_000, other: 30_000 };

/** The hooks, documents and servers of a Reasonix manifest, as units beside that of its runtime. */
export async function reasonixParts(
  { id, assets = [] }: ExtensionDescriptor,
  {
    document,
    manifest,
    source,
  }: { document: ManifestDocument; manifest: ReasonixManifest; source: ManifestText },
  context: ReadContext,
): Promise<Unit[]> {
  const reading = new Reading(id, source);
  for (const { at, lists } of sectionsOf(manifest)) {
    for (const [key, hooks] of Object.entries(lists.hooks ?? {})) {
      const event = eventOf(document, key, [...at, 'hooks', key], reading);
      for (const [index, written] of hooks.entries()) {
        if (!event || (!written.command && !written.contextFile)) continue;
        const field = [...at, 'hooks', key, index];
        const hook = hookOf(event, written, document.where(field));
        checkMatcher(document, hook.matcher, [...field, 'match']);
        const isRepeat = reading.hooks.some((it) => isDeepStrictEqual({ ...it, where: hook.where }, hook));
        if (!isRepeat) reading.hooks.push(hook);
      }
    }
  }
  const placesOf = (kind: string) =>
    assets
      .filter((it) => it.kind === kind)
      .map(({ path }) => relative(source.folder, path).replaceAll('\\', '/'));
  const places = { skills: placesOf('skills'), commands: placesOf('commands'), agents: placesOf('agents') };
  await readDocuments(reading, `${id}:`, places);

  const entries = Object.entries({ ...manifest.mcpServers, ...manifest.contributes?.mcpServers });
  const mcpServers = Object.fromEntries(
    entries.map(([name, { type, command, args, env, url, headers, auto_start: enabled }]) => [
      name,
      { type, command, args, env, url, headers, enabled },
    ]),
  );
  const servers = await readServers(
    reading,
    { files: [], inline: entries.length > 0 ? [{ mcpServers }] : [] },
    context,
  );
  const isEmpty = reading.hooks.length + reading.documents.length + reading.skipped.length === 0;
  return isEmpty ? servers : [{ ...reading.unit(), id: unitId(id, 'parts'), partOf: id }, ...servers];
}

/** There a matcher is anchored, a timeout is in milliseconds, and a command is a path in the plugin. */
function hookOf(event: HookEvent, written: CommandHook, where: string): Hook {
  const { match, command = '', args, contextFile, shellCommand, shell, timeout = 0, cwd, env } = written;
  const isClaude = written.payloadFormat === 'claude';
  const isShellText = !args && Boolean(shellCommand || shell);
  const isOwnFile = !shellCommand && !shell && !isAbsolute(command) && !command.startsWith('$');
  const program = isOwnFile ? `\${REASONIX_PLUGIN_ROOT}/${command}` : command;
  const isAsync = written.async ?? false;
  const defaultMs =
    isGuardEvent(event) || event === 'UserPromptSubmit' ? TIMEOUT_MS.blocking : TIMEOUT_MS.other;
  return {
    event,
    matcher: matchesAll(match) || !(isClaude || isToolEvent(event)) ? undefined : `^(?:${match})$`,
    action: command
      ? {
          type: 'command',
          command: program,
          args: isShellText ? undefined : (args ?? []),
          shell: shell?.toLowerCase(),
          cwd,
          env,
        }
      : { type: 'file', path: contextFile! },
    timeoutMs: timeout > 0 ? Math.min(timeout, LONGEST_SECONDS * 1000) : defaultMs,
    isAsync,
    failsClosed: isGuardEvent(event) && !isAsync,
    isReasonix: !isClaude,
    where,
  };
}
