import { posix } from 'node:path';
import * as z from 'zod/mini';
import { defineHookPoint, type HookPoint } from '../../contract/hook-point.js';
import {
  flag,
  maybeFlag,
  maybeText,
  maybeWhole,
  nested,
  struct,
  text,
  texts,
  whole,
  type Struct,
} from './decoding.js';
import { changed, configBreach, jobBreach, jobsBreach, missing } from './frozen-fields.js';
import * as shapes from './shapes.js';

type Shape = z.core.$ZodShape;
type Payload<S extends Shape> = Struct<{ run_id: typeof text } & S>;

/** Nothing ends its chain early: a later hook may overturn any field. */
function mutable<S extends Shape>(
  shape: S,
  invariant?: (before: z.output<Payload<S>>, after: z.output<Payload<S>>) => string | undefined,
): HookPoint<Payload<S>, 'replace'> {
  const payload = struct({ run_id: text, ...shape });
  return defineHookPoint({ payload, decisions: ['replace'], fold: 'patch', invariant });
}

/** A point before an effect, which a hook refuses by a field of the payload. */
function guarded<S extends Shape>(
  point: HookPoint<Payload<S>, 'replace'>,
  veto: (payload: z.output<Payload<S>>) => boolean,
): HookPoint<Payload<S>, 'replace'> {
  return { ...point, guard: true, veto };
}

function observer<S extends Shape>(shape: S): HookPoint<Payload<S>, never> {
  return defineHookPoint({ payload: struct({ run_id: text, ...shape }), chain: false, decisions: [] });
}

const entries = z.optional(shapes.issues);
const groups = z.optional(shapes.groups);
const job = nested(shapes.job);
const config = nested(shapes.config);
const outcome = nested(shapes.outcome);
const prompting = { job_id: text, batch_params: nested(shapes.batch) };
const session = { job_id: text, session_id: text };
const fixed = { pr: text, issue: nested(shapes.issue), outcome };
const watch = { provider: text, pr: text, workflow: text };
const round = { ...watch, round: whole, head_sha: text };
const ROUND = ['run_id', 'provider', 'pr', 'workflow', 'round', 'head_sha'] as const;
const goesOn = z._default(z.boolean(), true);

const preWrite = mutable({ path: text, content_preview: maybeText, content: maybeText, cancel: maybeFlag });
const PREVIEW_BYTES = 256;

export function previewOf(content: Uint8Array): string {
  // As a stream, the decoder holds back a character that the cut has split.
  return new TextDecoder().decode(content.subarray(0, PREVIEW_BYTES), { stream: true });
}

/** A guard reads the path and the preview, so those say what a hook's change would write, and where. */
function asWritten(payload: z.output<typeof preWrite.payload>) {
  const { content } = payload;
  const path = payload.path.trim();
  return {
    ...payload,
    path: path && posix.normalize(path),
    ...(content !== undefined && { content_preview: previewOf(Buffer.from(content)) }),
  };
}

/** The 33 hook points of Productize and Compozy v0.2, for `createHost({ hooks })`. */
export const productizeHooks = {
  'plan.pre_discover': mutable({ workflow: text, mode: text, extra_sources: z.optional(texts) }),
  'plan.post_discover': mutable({ workflow: text, entries }),
  'plan.pre_group': mutable({ entries }),
  'plan.post_group': mutable({ groups }),
  'plan.pre_prepare_jobs': mutable({ groups }),
  'plan.pre_resolve_task_runtime': mutable({
    task: nested(
      struct({
        id: maybeText,
        safe_name: maybeText,
        title: maybeText,
        type: maybeText,
        complexity: maybeText,
      }),
    ),
    runtime: nested(struct(shapes.taskRuntime)),
  }),
  'plan.post_prepare_jobs': mutable({ jobs: z.optional(z.array(shapes.job)) }, (before, after) =>
    jobsBreach(before.jobs, after.jobs),
  ),

  'prompt.pre_build': mutable(prompting),
  'prompt.post_build': mutable({ ...prompting, prompt_text: text }),
  'prompt.pre_system': mutable({ ...prompting, system_addendum: text }),

  'agent.pre_session_create': mutable({
    job_id: text,
    session_request: nested(struct(shapes.sessionFields)),
  }),
  'agent.post_session_create': observer({
    ...session,
    identity: nested(struct({ acp_session_id: text, agent_session_id: maybeText, resumed: maybeFlag })),
  }),
  'agent.pre_session_resume': mutable({
    job_id: text,
    resume_request: nested(struct({ ...shapes.sessionFields, session_id: maybeText })),
  }),
  'agent.on_session_update': observer({ ...session, update: nested(shapes.sessionUpdate) }),
  'agent.post_session_end': observer({ ...session, outcome }),

  'job.pre_execute': mutable({ job }, (before, after) => jobBreach(before.job, after.job)),
  'job.post_execute': observer({
    job,
    result: nested(
      struct({
        status: text,
        exit_code: maybeWhole,
        attempts: maybeWhole,
        duration_ms: maybeWhole,
        error: maybeText,
      }),
    ),
  }),
  'job.pre_retry': mutable({
    job,
    attempt: whole,
    last_error: text,
    proceed: maybeFlag,
    delay_ms: maybeWhole,
  }),

  'run.pre_start': mutable({ config, artifacts: nested(shapes.artifacts) }, (before, after) =>
    configBreach(before.config, after.config),
  ),
  'run.post_start': observer({ config }),
  'run.pre_shutdown': observer({ reason: text }),
  'run.post_shutdown': observer({
    reason: text,
    summary: nested(
      struct({
        status: text,
        jobs_total: whole,
        jobs_succeeded: maybeWhole,
        jobs_failed: maybeWhole,
        jobs_canceled: maybeWhole,
        error: maybeText,
        teardown_error: maybeText,
      }),
    ),
  }),

  'review.pre_fetch': mutable({
    pr: text,
    provider: text,
    fetch_config: nested(struct({ reviews_dir: maybeText, include_resolved: maybeFlag })),
  }),
  'review.post_fetch': mutable({ pr: text, issues: entries }),
  'review.pre_batch': mutable({ pr: text, groups }),
  'review.post_fix': observer(fixed),
  'review.pre_resolve': mutable({ ...fixed, resolve: maybeFlag, message: maybeText }),
  'review.watch_pre_round': mutable(
    {
      ...round,
      review_id: maybeText,
      review_state: maybeText,
      status: maybeText,
      nitpicks: flag,
      runtime_overrides: z.optional(z.unknown()),
      batching: z.optional(z.unknown()),
      continue: goesOn,
      stop_reason: maybeText,
    },
    (before, after) =>
      changed(before, after, [...ROUND, 'review_id', 'review_state', 'status']) ??
      (after.continue ? undefined : missing(after, ['stop_reason'], 'continue is false')),
  ),
  'review.watch_post_round': observer({
    ...round,
    head_sha: maybeText,
    child_run_id: maybeText,
    status: maybeText,
    remote: maybeText,
    branch: maybeText,
    total: maybeWhole,
    resolved: maybeWhole,
    unresolved: maybeWhole,
    pushed: maybeFlag,
    stop_reason: maybeText,
    error: maybeText,
  }),
  'review.watch_pre_push': guarded(
    mutable(
      { ...round, remote: text, branch: text, push: goesOn, stop_reason: maybeText },
      (before, after) =>
        changed(before, after, ROUND) ??
        missing(after, after.push ? ['remote', 'branch'] : ['stop_reason'], `push is ${after.push}`),
    ),
    ({ push }) => !push,
  ),
  'review.watch_finished': observer({
    ...watch,
    child_run_id: maybeText,
    round: maybeWhole,
    head_sha: maybeText,
    status: text,
    terminal_reason: maybeText,
    stopped: maybeFlag,
    clean: maybeFlag,
    max_rounds: z.optional(z.union([z.boolean(), z.int()])),
    error: maybeText,
  }),

  'artifact.pre_write': guarded(
    { ...preWrite, replacement: z.pipe(preWrite.payload, z.transform(asWritten)) },
    ({ cancel }) => !!cancel,
  ),
  'artifact.post_write': observer({ path: text, bytes_written: whole }),
};

export type ProductizeHooks = typeof productizeHooks;

export function isProductizeHook(name: string): name is keyof ProductizeHooks {
  return Object.hasOwn(productizeHooks, name);
}
