import { expect, test } from 'vitest';
import { productizeHooks } from '../../src/entries/productize.js';
import type { Loose } from '../host/puppet.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection } from '../support/hosts.js';
import { productizeExtension, startedProductizeHost } from './peer.js';

const issue = { Name: 'a.md', AbsPath: '/w/a.md', Content: 'text', CodeFile: 'a' };
const other = { ...issue, Name: 'b.md' };
const job = {
  CodeFiles: ['a'],
  Groups: { a: [issue] },
  TaskTitle: 'Build',
  TaskType: 'backend',
  SafeName: 'task_01',
  IDE: 'codex',
  Model: 'm',
  ReasoningEffort: 'medium',
  Prompt: 'aGk=',
  SystemPrompt: '',
  MCPServers: [{ Stdio: { Name: 'db', Command: 'db', Args: null, Env: null } }],
  OutPromptPath: 'p',
  OutLog: 'o',
  ErrLog: 'e',
};
const config = { Name: 'demo', Mode: 'prd-tasks', Timeout: 600e9, AddDirs: ['x'] };
const batch_params = { name: 'demo', batch_groups: { a: [issue] }, memory: { directory: 'm' } };
const session = { job_id: 'j', session_id: 's' };
const outcome = { status: 'failed', error: 'no' };
const watch = { provider: 'p', pr: '7', workflow: 'w', round: 2, head_sha: 'abc' };
const push = { ...watch, remote: 'origin', branch: 'main', push: true };

/** For each hook: a payload and, if it is mutable, a patch. */
const samples = {
  'plan.pre_discover': [{ workflow: 'w', mode: 'prd-tasks' }, { extra_sources: ['more'] }],
  'plan.post_discover': [{ workflow: 'w', entries: [issue] }, { entries: [other] }],
  'plan.pre_group': [{ entries: [issue] }, { entries: [issue, other] }],
  'plan.post_group': [{ groups: { a: [issue] } }, { groups: { b: [other] } }],
  'plan.pre_prepare_jobs': [{ groups: { a: [issue] } }, { groups: { b: [other] } }],
  'plan.pre_resolve_task_runtime': [
    { task: { id: 't' }, runtime: { ide: 'a' } },
    { runtime: { model: 'b' } },
  ],
  'plan.post_prepare_jobs': [{ jobs: [job] }, { jobs: [{ ...job, SafeName: 'new', IDE: 'other' }, job] }],
  'prompt.pre_build': [{ job_id: 'j', batch_params }, { batch_params: { name: 'other' } }],
  'prompt.post_build': [{ job_id: 'j', prompt_text: 'a', batch_params }, { prompt_text: 'b' }],
  'prompt.pre_system': [{ job_id: 'j', system_addendum: 'a', batch_params }, { system_addendum: 'b' }],
  'agent.pre_session_create': [
    { job_id: 'j', session_request: { prompt: 'a' } },
    { session_request: { prompt: 'b', extra_env: { A: '1' } } },
  ],
  'agent.post_session_create': [{ ...session, identity: { acp_session_id: 'x', resumed: true } }],
  'agent.pre_session_resume': [
    { job_id: 'j', resume_request: { session_id: 's' } },
    { resume_request: { session_id: 's', model: 'm' } },
  ],
  'agent.on_session_update': [
    { ...session, update: { status: 'running', blocks: [{ type: 'text', text: 'a' }] } },
  ],
  'agent.post_session_end': [{ ...session, outcome }],
  'job.pre_execute': [{ job }, { job: { ...job, SystemPrompt: 'careful' } }],
  'job.post_execute': [{ job, result: { status: 'succeeded', attempts: 1 } }],
  'job.pre_retry': [
    { job, attempt: 1, last_error: 'x' },
    { proceed: false, delay_ms: 5 },
  ],
  'run.pre_start': [{ config, artifacts: { RunID: 'r' } }, { config: { ...config, MaxRetries: 3 } }],
  'run.post_start': [{ config }],
  'run.pre_shutdown': [{ reason: 'succeeded' }],
  'run.post_shutdown': [{ reason: 'failed', summary: { status: 'failed', jobs_total: 2, jobs_failed: 1 } }],
  'review.pre_fetch': [{ pr: '7', provider: 'p', fetch_config: {} }, { fetch_config: { reviews_dir: 'r' } }],
  'review.post_fetch': [{ pr: '7', issues: [issue] }, { issues: [other] }],
  'review.pre_batch': [{ pr: '7', groups: { a: [issue] } }, { groups: { a: [other] } }],
  'review.post_fix': [{ pr: '7', issue, outcome }],
  'review.pre_resolve': [
    { pr: '7', issue, outcome },
    { resolve: false, message: 'later' },
  ],
  'review.watch_pre_round': [
    { ...watch, nitpicks: false, continue: true },
    { continue: false, stop_reason: 'enough', batching: { batch_size: 2 } },
  ],
  'review.watch_post_round': [{ ...watch, total: 3, pushed: true }],
  'review.watch_pre_push': [push, { branch: 'fix' }],
  'review.watch_finished': [{ ...watch, status: 'completed', clean: true }],
  'artifact.pre_write': [
    { path: 'a', content_preview: 'y' },
    { path: 'b', content: 'y', cancel: true },
  ],
  'artifact.post_write': [{ path: 'a', bytes_written: 1 }],
};
const names = Object.keys(samples);

/** Answers each hook with the patch that the payload's run id spells. */
const obeys = `execute_hook: ({ payload }) => ({ patch: JSON.parse(payload.run_id) })`;

async function obedient(hooks: string[], required = false) {
  const entries = hooks.map((event) => ({ event, required }));
  const extension = productizeExtension('obedient', obeys, { hooks: entries });
  const made = await startedProductizeHost([extension]);
  const patched = (name: string, patch: unknown, payload = samples[name][0]) =>
    (made.host as Loose).intercept(name, { ...payload, run_id: JSON.stringify(patch) });
  return { ...made, extension, patched };
}

test('each of the 33 hooks reaches a process once, and only a mutable one takes its patch', async () => {
  expect(Object.keys(productizeHooks)).toEqual(names);
  expect(names).toHaveLength(33);
  const { host, extension, patched, warnings } = await obedient(names);
  for (const name of names) {
    const [payload, patch] = samples[name];
    const result = await patched(name, patch ?? { run_id: 'ignored' });
    await host.flush();
    expect(result).toMatchObject({ skipped: [], payload: { ...payload, ...patch } });
    expect(result.ok).toBe(!(patch?.cancel || patch?.push === false));
    expect(result.payload.run_id).not.toBe('ignored');
    expect(extension.paramsOf('execute_hook').at(-1)).toMatchObject({
      invocation_id: expect.stringMatching(/^hook-\d{20}$/),
      hook: { name, event: name, mutable: !!patch, required: false, priority: 500, timeout_ms: 5000 },
      payload,
    });
  }
  expect(extension.paramsOf('execute_hook')).toHaveLength(33);
  expect(warnings()).toEqual([]);
});

test('a patch replaces top-level keys whole, and is decoded as its own host would', async () => {
  const { patched, extension } = await obedient(['plan.pre_group', 'prompt.post_build', 'job.pre_retry']);
  const after = async (name: string, patch: unknown) => (await patched(name, patch)).payload;
  const [prompt] = samples['prompt.post_build'];

  for (const nothing of [null, {}]) expect(await after('prompt.post_build', nothing)).toMatchObject(prompt);
  expect(
    await after('prompt.post_build', { batch_params: { pr: '1' }, prompt_text: null, run_id: 'r', x: 1 }),
  ).toEqual({ run_id: 'r', job_id: 'j', prompt_text: '', batch_params: { pr: '1' } });
  expect((await after('plan.pre_group', { entries: [{ name: 'n', abs_path: '/p' }] })).entries).toEqual([
    { Name: 'n', AbsPath: '', Content: '', CodeFile: '' },
  ]);
  expect(await after('plan.pre_group', { entries: null })).not.toHaveProperty('entries');

  await patched('job.pre_retry', {}, { job: { SafeName: 'a' } });
  const sent = extension.paramsOf('execute_hook').at(-1).payload.job;
  expect(Object.keys(sent)).toEqual(Object.keys(job));
  expect(sent).toMatchObject({ SafeName: 'a', IDE: '', CodeFiles: null, Groups: null, Prompt: null });
});

test('a bad patch changes nothing: it is skipped, or fails the call if its hook is required', async () => {
  const hooks = ['prompt.post_build', 'job.pre_execute'];
  const [optional, required] = await Promise.all([obedient(hooks), obedient(hooks, true)]);
  for (const [name, patch, problem] of [
    ['prompt.post_build', { job_id: 'changed', prompt_text: 7 }, 'patch.prompt_text: expected string'],
    ['prompt.post_build', ['text'], 'only an object can patch'],
    ['prompt.post_build', 'text', 'only an object can patch'],
    ['job.pre_execute', { job: { ...job, Prompt: 'plain text' } }, 'patch.job.Prompt: expected base64'],
  ] as const) {
    expect(await optional.patched(name, patch)).toMatchObject({
      payload: samples[name][0],
      skipped: [{ extension: 'obedient', code: 'INVALID_REPLACEMENT' }],
    });
    const error = await rejection(required.patched(name, patch));
    expect(error).toMatchObject({ code: 'INVALID_REPLACEMENT', extension: 'obedient' });
    expect(error.message).toContain(name);
    expect(error.message).toContain(problem);
  }
});

test('a change to a frozen field fails the call, even from an optional hook', async () => {
  const breaches = [
    ['job.pre_execute', { job: { ...job, Model: 'other' } }, 'job.Model is frozen'],
    ['plan.post_prepare_jobs', { jobs: [{ ...job, IDE: 'other' }] }, 'jobs[0].IDE is frozen'],
    ['run.pre_start', { config: { ...config, AddDirs: [] } }, 'config.AddDirs is frozen'],
    ['review.watch_pre_round', { round: 3 }, 'round is frozen'],
    ['review.watch_pre_round', { continue: false }, 'stop_reason is needed when continue is false'],
    ['review.watch_pre_push', { remote: ' ' }, 'remote is needed when push is true'],
    ['review.watch_pre_push', { push: false }, 'stop_reason is needed when push is false'],
  ] as const;
  const { patched } = await obedient([...new Set(breaches.map(([name]) => name))]);
  for (const [name, patch, problem] of breaches) {
    const error = await rejection(patched(name, patch));
    expect(error).toMatchObject({ code: 'INVALID_REPLACEMENT', extension: 'obedient' });
    expect(error.message).toContain(problem);
  }
  const exec = { Mode: 'exec', Model: 'a' };
  const result = await patched('run.pre_start', { config: { ...exec, Model: 'b' } }, { config: exec });
  expect(result.payload.config.Model).toBe('b');
});

test('both formats share one chain, by priority, and a later hook mends a breach', async () => {
  const event = 'review.watch_pre_push';
  const twice = productizeExtension(
    'twice',
    `execute_hook: ({ hook, payload }) => ({
      patch: { branch: payload.branch + '-' + hook.priority, ...(hook.priority === 0 && { remote: '' }) },
    })`,
    {
      hooks: [
        { event, priority: 900 },
        { event, priority: 0 },
      ],
    },
  );
  const native = sdkExtension(
    'native',
    `intercept: { '${event}': ({ branch, remote }) => ({ decision: 'replace', patch: { branch: branch + '-' + !!remote, remote: 'fork' } }) }`,
    { runtime: { intercepts: [event], priority: 500 } },
  );
  const { host } = await startedProductizeHost([twice, native]);
  expect((await host.intercept(event, push)).payload).toMatchObject({
    branch: 'main-0-false-900',
    remote: 'fork',
  });
});

test('an error, a timeout and a capability that was not accepted each skip an optional hook', async () => {
  const faulty = productizeExtension(
    'faulty',
    `hello: { accepted_capabilities: ['prompt.mutate'] },
     execute_hook({ hook }) { if (hook.event === 'prompt.pre_build') throw new Error('boom'); return new Promise(() => {}); }`,
    { hooks: ['prompt.pre_build', { event: 'prompt.post_build', timeout: '20.5ms' }, 'plan.pre_group'] },
  );
  const { host, warnings } = await startedProductizeHost([faulty]);
  for (const name of ['prompt.pre_build', 'prompt.post_build', 'plan.pre_group'] as const)
    expect((await host.intercept(name, {})).skipped).toHaveLength(1);
  expect(warnings().map(({ code, message }) => [code, message])).toEqual([
    ['EXTENSION_ERROR', expect.stringContaining('Internal error: boom')],
    ['CALL_TIMEOUT', expect.stringContaining('within 21 ms')],
    ['CAPABILITY_DENIED', expect.stringContaining('"plan.mutate"')],
  ]);
  expect(warnings()[1]!.hint).toContain("the hook's timeout");
  await host.stop();
  expect(faulty.paramsOf('execute_hook')).toHaveLength(2);
});
