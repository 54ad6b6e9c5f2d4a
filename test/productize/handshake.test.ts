import { expect, test } from 'vitest';
import { isRunning, rejection } from '../support/hosts.js';
import { productizeExtension, productizeHost, startedProductizeHost, type PeerOptions } from './peer.js';

const answers = (frame: string) => `initialize() { send(${frame}); return new Promise(() => {}); }`;
const reviews = {
  capabilities: ['providers.register'],
  top: { providers: { review: [{ name: 'Mine', kind: 'extension' }] } },
};

const refusals: [reason: string, code: number, members: string, PeerOptions, data: object][] = [
  [
    'unexpected_initialize_request',
    -32600,
    answers(`{ id: '1', method: 'host.tasks.list', params: {} }`),
    {},
    { method: 'host.tasks.list' },
  ],
  ['unexpected_initialize_response_id', -32600, answers(`{ id: '1', result: {} }`), {}, {}],
  [
    'unsupported_protocol_version',
    -32602,
    `hello: { protocol_version: '2', accepted_capabilities: ['runs.start'] }`,
    {},
    { requested: '2', supported_protocol_versions: ['1'] },
  ],
  [
    'unsupported_capability_acceptance',
    -32602,
    `hello: { accepted_capabilities: ['tasks.read', 'runs.start'] }`,
    { capabilities: ['tasks.read'] },
    { accepted_capabilities: ['runs.start', 'tasks.read'], granted_capabilities: ['tasks.read'] },
  ],
  ['unsupported_hook_event', -32602, `hooks: ['plan.pre_lunch']`, {}, { hook: 'plan.pre_lunch' }],
  [
    'unsupported_hook_contract',
    -32602,
    `hooks: ['plan.pre_group']`,
    {},
    { declared_hook_events: [], reported_hook_events: ['plan.pre_group'] },
  ],
  [
    'unsupported_hook_contract',
    -32602,
    `hooks: undefined`,
    { hooks: ['plan.pre_group'] },
    { declared_hook_events: ['plan.pre_group'], reported_hook_events: [] },
  ],
  [
    'missing_provider_registration_capability',
    -32602,
    `hello: { accepted_capabilities: [] }`,
    reviews,
    { declared_review_providers: ['Mine'], accepted_capabilities: [] },
  ],
  [
    'unsupported_review_provider_contract',
    -32602,
    `hello: { registered_review_providers: ['mine'] }`,
    reviews,
    { declared_review_providers: ['Mine'], reported_review_providers: ['mine'] },
  ],
  [
    'inconsistent_event_contract',
    -32602,
    `hello: { supports: { health_check: true } }`,
    { capabilities: ['events.read'] },
    { accepted_capabilities: ['events.read'], supports: { health_check: true, on_event: false } },
  ],
];

test.each(refusals)('the handshake fails with %s', async (reason, wireCode, members, options, data) => {
  const extension = productizeExtension('faulty', members, options);
  const { host, seen } = productizeHost([{ ...extension, required: true }]);
  const error = await rejection(host.start());
  expect(error).toMatchObject({
    code: 'HANDSHAKE_FAILED',
    extension: 'faulty',
    details: { reason, wireCode },
  });
  expect(error.details!.data).toEqual({ reason, ...data });
  expect(isRunning((await seen('sidecar.spawned')).pid!)).toBe(false);
  expect(extension.frames().map(({ method }) => method)).toEqual(['initialize']);
});

test('a process is told of its run, in its parameters and in both families of variables', async () => {
  const extension = productizeExtension(
    'told',
    `execute_hook: () => ({ patch: { prompt_text: JSON.stringify({ ...process.env, cwd: process.cwd() }) } })`,
    {
      flavor: 'compozy',
      hooks: ['prompt.post_build'],
      subprocess: { env: { OWN: 'x', COMPOZY_RUN_ID: 'forged' }, shutdown_timeout: '1m30s' },
    },
  );
  const productize = { runId: 'r', parentRunId: 'a,b', invokingCommand: 'exec', capabilityToken: 't' };
  const { host } = await startedProductizeHost([extension], { productize, workspaceRoot: extension.path });

  expect(extension.paramsOf('initialize')).toEqual([
    {
      protocol_version: '1',
      supported_protocol_versions: ['1'],
      compozy_version: '0.2.15',
      extension: { name: 'told', version: '1.0.0', source: 'workspace' },
      granted_capabilities: ['prompt.mutate'],
      runtime: {
        run_id: 'r',
        parent_run_id: 'a,b',
        workspace_root: extension.path,
        invoking_command: 'exec',
        shutdown_timeout_ms: 60_000,
        default_hook_timeout_ms: 5000,
        health_check_interval_ms: 0,
      },
    },
  ]);
  const env = JSON.parse((await host.intercept('prompt.post_build', {})).payload.prompt_text);
  expect(env).toMatchObject({ cwd: extension.path, OWN: 'x', VITEST: 'true' });
  expect(env).not.toHaveProperty('PILLION_FEATURES');
  for (const family of ['PRODUCTIZE', 'COMPOZY']) {
    expect(env).toMatchObject({
      [`${family}_PROTOCOL_VERSION`]: '1',
      [`${family}_RUN_ID`]: 'r',
      [`${family}_PARENT_RUN_ID`]: 'a,b',
      [`${family}_WORKSPACE_ROOT`]: extension.path,
      [`${family}_EXTENSION_NAME`]: 'told',
      [`${family}_EXTENSION_SOURCE`]: 'workspace',
      [`${family}_HOST_CAPABILITY_TOKEN`]: 't',
    });
  }
});
