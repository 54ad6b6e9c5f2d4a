import { bytesOf } from '../../../contract/file-content.js';
import { previewOf } from '../hooks.js';
import { announce } from './announce.js';
import type { DefaultOperations, OperationContext } from './operations.js';
import { writeCancelled } from './refusals.js';
import type { Deps } from './deps.js';

export const PRIVATE = { mode: 0o600 } as const;

export interface Draft {
  /** Within the workspace, from its root. */
  readonly path: string;
  readonly content: Uint8Array;
}

export function artifactOperations(deps: Deps): Pick<DefaultOperations, 'readArtifact' | 'writeArtifact'> {
  return {
    async readArtifact({ path }, { workspace }) {
      return { path: (await workspace.resolve(path)).path, content: await workspace.read(path) };
    },
    async writeArtifact({ path, content }, context) {
      const asked = { path: (await context.workspace.resolve(path)).path, content };
      const draft = await beforeWrite(asked, context, deps);
      await context.workspace.write(draft.path, draft.content, PRIVATE);
      afterWrite(draft, context, deps);
      const written = { path: draft.path, bytes_written: draft.content.length };
      announce(context, 'artifact.updated', written);
      return written;
    },
  };
}

/** What is to be written once `artifact.pre_write` has had its say. No lock may be held: a hook may write too. */
export async function beforeWrite(
  draft: Draft,
  { host, workspace, signal }: OperationContext,
  { hooks, run }: Deps,
): Promise<Draft> {
  if (!Object.hasOwn(hooks, 'artifact.pre_write')) return draft;
  const preview = previewOf(draft.content);
  const asked = { run_id: run.runId, path: draft.path, ...(preview && { content_preview: preview }) };
  const { ok, payload } = await host.intercept('artifact.pre_write', asked, { signal });
  const { path, content, cancel } = payload as { path?: string; content?: string | null; cancel?: boolean };
  if (cancel || !ok) throw writeCancelled(path || draft.path);
  return {
    path: (await workspace.resolve(path?.trim() || draft.path)).path,
    content: typeof content === 'string' ? bytesOf(draft.path, content) : draft.content,
  };
}

export function afterWrite({ path, content }: Draft, { host }: OperationContext, { hooks, run }: Deps) {
  if (Object.hasOwn(hooks, 'artifact.post_write'))
    host.emit('artifact.post_write', { run_id: run.runId, path, bytes_written: content.length });
}
