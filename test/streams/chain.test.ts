import { getEventListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { standardHooks } from '../../src/entries/index.js';
import { guardPuppet, Puppet, puppetHost, started, type Loose } from '../host/puppet.js';
import { rejection } from '../support/hosts.js';

const hi = { text: 'hi' };
const tool = { name: 'ls', arguments: '{}' };
const messages = [{ role: 'user', content: 'hi' }];
const session = (phase: string) => ({ sessionPath: '/s', phase });
const request = { messages, tools: [], maxTokens: 0 };
const at = (point: string, name: string, runtime = {}) =>
  new Puppet(name, { runtime: { intercepts: [point], ...runtime } });
const appending = (peer: Puppet) =>
  peer.answers(({ payload }) => ({
    decision: 'replace',
    replacement: { text: `${payload.text} ${peer.name}` },
  }));

/** Phases (chain, slot, observers), slot, timeout in seconds, a payload, and changes that a replacement may not make. */
const points: Record<string, [string, string, number, object, ...object[]]> = {
  'input.receive': ['C', '', 5, hi, { text: '' }, { text: 1 }],
  'agent.before_start': ['CO', '', 30, { model: 'm', toolCount: 1, sessionId: 's' }, { sessionId: '' }],
  'system_prompt.build': [
    'SO',
    'system_prompt',
    30,
    { prompt: '', workspaceRoot: '/w' },
    { workspaceRoot: '' },
  ],
  'context.prepare': [
    'CSO',
    'context',
    30,
    { messages },
    { messages: undefined },
    { messages: [{ mood: 1 }] },
  ],
  'provider.request': [
    'CSO',
    'provider_request',
    30,
    { request },
    { request: { ...request, maxTokens: -1 } },
    { request: { ...request, tools: [{ name: 'a', parameters: [] }] } },
    { request: { ...request, responseFormat: { type: ' ' } } },
  ],
  'provider.response': [
    'CSO',
    'provider_response',
    30,
    { text: 'a', reasoning: '', signature: '', calls: [] },
    { calls: [{ id: '', name: 'a' }] },
    { calls: [{ id: 'a' }] },
  ],
  'tool.before': ['CO', '', 5, tool, { name: '' }, { arguments: '[]' }, { arguments: '{' }],
  'tool.after': ['CO', '', 5, { ...tool, result: 'r', isError: false }, { name: '' }, { arguments: '1' }],
  'permission.decision': [
    'CSO',
    'permission',
    5,
    { ...tool, readOnly: true, hostDecision: 'allow' },
    { hostDecision: 'ask' },
    { name: '' },
  ],
  'compaction.prepare': ['CSO', 'compaction', 30, { messages: [], guidance: '' }, { messages: undefined }],
  'compaction.complete': ['CSO', 'compaction', 30, { summary: 's' }, { summary: '' }],
  'session.start': ['O', 'session_policy', 30, session('start')],
  'session.end': ['O', 'session_policy', 30, session('end')],
  'session.load': ['SO', 'session_policy', 30, session('load'), { phase: 'save' }],
  'session.save': ['SO', 'session_policy', 30, session('save'), { phase: 'load' }],
  'session.rotate': ['SO', 'session_policy', 30, session('rotate'), { phase: 'end' }],
  'frontend.event': [
    'SO',
    'frontend_events',
    30,
    { kind: 'text', text: '', detail: '' },
    { kind: '' },
    { kind: 'other' },
  ],
};

describe('the standard points', () => {
  async function everywhere() {
    const slots = [...new Set(Object.values(points).flatMap(([, slot]) => slot || []))];
    const member = new Puppet('member', { runtime: { intercepts: Object.keys(points), required: true } });
    const owner = new Puppet('owner', { runtime: { replaces: slots, priority: -1000 } });
    return { member, owner, host: (await started([owner, member])).host as Loose };
  }

  test('each has its phases, slot and timeout', async () => {
    expect(Object.keys(standardHooks)).toEqual([...Object.keys(points), 'turn.end']);
    const { member, owner, host } = await everywhere();
    for (const [event, [phases, slot, seconds, payload]] of Object.entries(points)) {
      expect(await host.intercept(event, payload)).toEqual({
        ok: true,
        outcome: 'continue',
        payload,
        generation: 1,
        skipped: [],
      });
      await host.flush();
      const got = (peer: Puppet, method: string) =>
        peer.paramsOf(method).filter((params) => params.event === event);
      const asked = [{ event, payload, seq: expect.any(Number), timeoutMillis: seconds * 1000 }];
      const told = phases.includes('O') ? [{ event, payload }] : [];
      expect(standardHooks[event].slot ?? '').toBe(slot);
      expect(got(member, 'extension/intercept')).toEqual(phases.includes('C') ? asked : []);
      expect(got(owner, 'extension/intercept')).toEqual(phases.includes('S') ? asked : []);
      expect(got(member, 'extension/event')).toEqual(told);
      expect(got(owner, 'extension/event')).toEqual(slot ? told : []);
    }
  });

  test('each takes a valid replacement, and refuses another by naming the field', async () => {
    const { member, owner, host } = await everywhere();
    for (const [event, [phases, , , payload, ...faults]] of Object.entries(points)) {
      if (phases === 'O') continue;
      const replace = (replacement) => {
        for (const peer of [member, owner]) peer.answers({ decision: 'replace', replacement });
        return host.intercept(event, payload);
      };
      expect((await replace(payload)).payload).toEqual(payload);
      for (const fault of [...faults, { surplus: 1 }]) {
        expect(await rejection(replace({ ...payload, ...fault }))).toMatchObject({
          code: 'INVALID_REPLACEMENT',
          message: expect.stringMatching(new RegExp(`"${event}": replacement.*${Object.keys(fault)[0]}`)),
        });
      }
      expect((await rejection(replace(undefined))).message).toContain('needs either');
    }
  });
});

test('a chain runs by priority, then by id in code units, and a rewrite stands when the next continues', async () => {
  const named = { last: 5, b: 0, a: 0, Z: 0, first: -5 };
  const peers = Object.entries(named).map(([name, priority]) =>
    appending(at('input.receive', name, { priority })),
  );
  peers[0]!.answers({ decision: 'continue', replacement: { text: 'ignored' } });
  const { host } = await started(peers);
  expect((await host.intercept('input.receive', hi)).payload).toEqual({ text: 'hi first Z a b' });
  expect(peers[0]!.paramsOf('extension/intercept')[0].payload).toEqual({ text: 'hi first Z a b' });
});

test('decisions give the verdict, and say who is asked and told after them', async () => {
  const point = 'permission.decision';
  const peers = [
    at(point, 'a'),
    at(point, 'b'),
    at(point, 'owner', { intercepts: [], replaces: ['permission'] }),
  ];
  const { host } = await started(peers);
  // The host's decision and the three answers; then ok, outcome, by, who was asked, and whether all were told.
  const rows = [
    ['allow', 'continue continue continue', true, 'continue', undefined, 'a b owner', true],
    ['deny', 'continue continue continue', false, 'continue', undefined, 'a b owner', true],
    ['deny', 'replace replace replace', false, 'continue', undefined, 'a b owner', true],
    ['deny', 'allow deny continue', false, 'deny', 'b', 'a b owner', true],
    ['deny', 'allow continue continue', true, 'allow', 'a', 'a b owner', true],
    ['deny', 'continue allow replace', true, 'allow', 'b', 'a a b b owner', true],
    ['allow', 'deny allow continue', false, 'deny', 'a', 'a owner', true],
    ['allow', 'block allow continue', false, 'block', 'a', 'a', true],
    ['deny', 'allow continue block', false, 'block', 'owner', 'a b owner', false],
  ] as const;
  for (const [hostDecision, answers, ok, outcome, by, asked, told] of rows) {
    peers.forEach((peer, index) => {
      peer.frames.length = 0;
      const replacement = { ...tool, hostDecision: 'allow' };
      peer.answers({ decision: answers.split(' ')[index], reason: `says ${peer.name}`, replacement });
    });
    const result = await host.intercept(point, { ...tool, hostDecision });
    await host.flush();
    const who = (method: string) =>
      peers.flatMap((peer) => peer.paramsOf(method).map(() => peer.name)).join(' ');
    expect([answers, result.ok, result.outcome, result.by, result.reason]).toEqual([
      answers,
      ok,
      outcome,
      by,
      by && `says ${by}`,
    ]);
    expect([answers, who('extension/intercept'), who('extension/event')]).toEqual([
      answers,
      asked,
      told ? 'a b owner' : '',
    ]);
  }
});

test("a slot's owner that also subscribes is asked twice and told once, and cannot allow", async () => {
  const owner = at('permission.decision', 'owner', { replaces: ['permission'] });
  const { host } = await started([owner]);
  const ask = () => host.intercept('permission.decision', { ...tool, hostDecision: 'deny' });
  await ask();
  owner.answers({ decision: 'allow' });
  expect(await rejection(ask())).toMatchObject({
    code: 'INVALID_DECISION',
    message: expect.stringContaining("slot's owner"),
  });
  await host.flush();
  expect(owner.paramsOf('extension/intercept').map(({ seq }) => seq)).toEqual([1, 2, 3, 4]);
  expect(owner.paramsOf('extension/event')).toHaveLength(1);
});

test('two claims on a slot fail the start, naming both', async () => {
  const claimants = ['one', 'two'].map((name) => new Puppet(name, { runtime: { replaces: ['context'] } }));
  expect(await rejection(puppetHost(claimants).host.start())).toMatchObject({
    code: 'SLOT_CONFLICT',
    message: expect.stringMatching(/"context".*"one".*"two"/),
  });
});

describe.each<[string, (peer: Puppet, clock: SimulatedClock) => unknown, string, RegExp]>([
  [
    'crashes',
    (peer) => (peer.stderr.write('out of memory\n'), peer.exit(3)),
    'EXTENSION_EXITED',
    /code 3[^]*out of memory/,
  ],
  [
    'stalls',
    (_, clock) => clock.increment(700),
    'CALL_TIMEOUT',
    /"guard" did not answer "input.receive" within 700 ms/,
  ],
  ['answers nonsense', () => ({ decision: 'maybe' }), 'PROTOCOL_VIOLATION', /result\.decision/],
  ['answers null', () => null, 'PROTOCOL_VIOLATION', /result: expected object/],
  ['allows where none may', () => ({ decision: 'allow' }), 'INVALID_DECISION', /"allow" to "input.receive"/],
  [
    'replaces with nonsense',
    () => ({ decision: 'replace', replacement: 7 }),
    'INVALID_REPLACEMENT',
    /expected object/,
  ],
])('an extension that %s', (_, misbehave, code, message) => {
  async function run(required: boolean) {
    const clock = new SimulatedClock();
    const guard = guardPuppet({ runtime: { required, timeoutMillis: 700 } });
    guard.answers(async () => misbehave(await Promise.resolve(guard), clock));
    const later = appending(at('input.receive', 'later'));
    const made = await started([guard, later], { clock, restart: { policy: 'never' } });
    return { ...made, later, call: made.host.intercept('input.receive', hi) };
  }
  const error = { code, extension: 'guard', message: expect.stringMatching(message) };

  test('fails the call if it is required', async () => {
    const { call, later } = await run(true);
    expect(await rejection(call)).toMatchObject(error);
    expect(later.paramsOf('extension/intercept')).toEqual([]);
  });

  test('is skipped and reported if it is optional', async () => {
    const { call, warnings } = await run(false);
    expect(await call).toMatchObject({
      ok: true,
      payload: { text: 'hi later' },
      skipped: [{ extension: 'guard', code }],
    });
    expect(warnings()).toMatchObject([error]);
  });
});

test("an optional extension's deeply nested replacement is its own fault, not the caller's", async () => {
  const deep = at('provider.request', 'deep');
  const parameters = `{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}`;
  const replacement = `{"request":{"messages":[],"tools":[{"name":"a","parameters":${parameters}}]}}`;
  deep.answers(
    (_, { id }) =>
      void deep.write(
        `{"jsonrpc":"2.0","id":${id},"result":{"decision":"replace","replacement":${replacement}}}\n`,
      ),
  );
  const { host } = await started([deep, at('provider.request', 'later')]);
  const { skipped } = await host.intercept('provider.request', { request: { messages: [] } });
  expect(skipped).toEqual([{ extension: 'deep', code: 'PROTOCOL_VIOLATION' }]);
});

describe('a signal', () => {
  test('ends the call at once, even at an optional extension; the late answer is dropped', async () => {
    const [slow, later] = [at('input.receive', 'a').answers(undefined), at('input.receive', 'b')];
    const { host, warnings } = await started([slow, later]);
    const controller = new AbortController();
    const call = rejection(host.intercept('input.receive', hi, { signal: controller.signal }));
    const { id } = await slow.got('extension/intercept');
    controller.abort('closed tab');
    expect(await call).toMatchObject({ code: 'ABORTED', cause: 'closed tab' });
    expect((await rejection(host.intercept('input.receive', hi, { signal: controller.signal }))).code).toBe(
      'ABORTED',
    );

    slow.send({ id, result: { decision: 'continue' } });
    await slow.roundTrip();
    expect([slow, later].map((peer) => peer.paramsOf('extension/intercept').length)).toEqual([1, 0]);
    expect(warnings()).toEqual([]);
  });

  test('that many calls share has one listener', async () => {
    const { host } = await started([guardPuppet()]);
    const { signal } = new AbortController();
    await Promise.all(Array.from({ length: 50 }, () => host.intercept('input.receive', hi, { signal })));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  });
});
