import { timeoutClock } from '../../../base/clock.js';
import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { PillionError } from '../../../base/errors.js';
import { unlessAborted } from '../../../base/signals.js';
import { ancestorsIn, newRunId, RUN_ID } from '../run-id.js';
import { makeRoomForChild } from '../run/open-runs.js';
import { oneOf } from './checks.js';
import type { Answers, ChildRun, OperationContext } from './operations.js';
import { invalidField, tokenMissing, tooManyAncestors } from './refusals.js';
import type { Params, Results } from './schemas.js';
import type { Deps } from './deps.js';

const MAX_ANCESTORS = 3;
const START_MS = 30_000;
const labels: Readonly<Record<string, string>> = {
  'pr-review': 'reviews',
  'prd-tasks': 'tasks',
  exec: 'exec',
};

type Asked = Params['startRun']['runtime'];
type Runner = (run: ChildRun, context: OperationContext) => Promise<Answers['startRun']>;

/** Hands a run to the host's runner, if this run may have children. */
export async function startRun(
  asked: Asked,
  context: OperationContext,
  deps: Deps,
  runner: Runner,
): Promise<Results['startRun']> {
  if (context.sidecar.spec.sandbox) throw confined(context.extension);
  const clock = timeoutClock(deps.clock);
  const run = await childRun(asked, deps);
  makeRoomForChild(run.parent_run_id, run.workspace_root);
  const timeout = new AbortController();
  const timer = clock.setTimeout(() => timeout.abort(startTimedOut(run.run_id)), START_MS);
  const signal = AbortSignal.any([context.signal, timeout.signal]);
  try {
    const started = await unlessAborted(signal, () => runner(run, { ...context, signal }));
    const { run_id: id, parent_run_id: parents } = run;
    return { run_id: started?.run_id?.trim() || id, ...(parents && { parent_run_id: parents }) };
  } finally {
    clock.clearTimeout(timer);
  }
}

async function childRun(asked: Asked, { run, workspace }: Deps): Promise<ChildRun> {
  const ancestors = ancestorsIn(run.parentRunId);
  if (ancestors.length >= MAX_ANCESTORS) throw tooManyAncestors(ancestors);
  const isDaemon = run.capabilityToken !== undefined;
  if (run.capabilityToken?.trim() === '') throw tokenMissing();

  const mode = oneOf('runtime.mode', asked.mode || 'pr-review', Object.keys(labels));
  const format = oneOf('runtime.output_format', asked.output_format || 'text', ['text', 'json', 'raw-json']);
  if (asked.run_id !== '' && !RUN_ID.test(asked.run_id))
    throw invalidField('runtime.run_id', 'must be usable as the name of a folder, and have no comma');
  const root = resolve(workspace.root, asked.workspace_root);
  if (isDaemon && (await realpath(root).catch(() => root)) !== (await realpath(workspace.root)))
    throw invalidField('runtime.workspace_root', "must be this run's own workspace, in a daemon's run");

  const positive = (value: number, otherwise: number) => (value > 0 ? value : otherwise);
  return {
    ...asked,
    workspace_root: root,
    mode,
    output_format: format,
    concurrent: positive(asked.concurrent, 1),
    batch_size: positive(asked.batch_size, 1),
    ide: asked.ide || 'codex',
    reasoning_effort: asked.reasoning_effort || 'medium',
    access_mode: asked.access_mode || 'full',
    timeout_ms: positive(asked.timeout_ms, 600_000),
    retry_backoff_multiplier: positive(asked.retry_backoff_multiplier, 1.5),
    persist: asked.persist || (isDaemon && mode === 'exec'),
    run_id: asked.run_id || newRunId(`${labels[mode]}-host`),
    parent_run_id: [...ancestors, run.runId].filter(Boolean).join(','),
  };
}

export function noRunner(): PillionError {
  return new PillionError('FEATURE_UNAVAILABLE', {
    message: 'This host cannot start runs.',
    hint: 'A host gives its runner as the option productize.operations.startRun.',
  });
}

function confined(extension: string): PillionError {
  return new PillionError('SANDBOX_DENIED', {
    extension,
    message: `"${extension}" is confined, and may not start a run: that would have all of the user's rights.`,
    hint: 'If it is to start runs, set `sandbox: false` for it.',
  });
}

function startTimedOut(id: string): PillionError {
  return new PillionError('SERVICE_FAILED', {
    message: `The host's runner did not start the run "${id}" within ${START_MS / 1000} s.`,
    hint: 'A runner returns once the run has begun, and does not wait for its end.',
  });
}
