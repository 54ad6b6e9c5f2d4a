import { once } from 'node:events';
import { generateText, stepCountIs, tool } from 'ai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { toLanguageModel, toTools } from '../../src/entries/ai-sdk.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';
import { calls, printedWarnings, scripted, text } from './support.js';

const GUARD = `intercept: {
  'tool.before': ({ arguments: args }, { callId }) => args.includes('rm ') ? { decision: 'block', reason: 'No rm in ' + callId } : undefined,
  'tool.after': ({ result }) => result.includes('secret') ? { decision: 'replace', patch: { result: result.replace('secret', '***') } }
    : result.includes('note') ? { decision: 'replace', patch: { result: result + ' Noted.' } } : undefined,
}`;
const REWRITER = `intercept: { 'tool.before'({ arguments: args }) {
  const to = { tidy: 'rm -r .', list: 'ls', count: 1 }[JSON.parse(args).command];
  if (to) return { decision: 'replace', patch: { arguments: JSON.stringify({ command: to }) } };
} }`;
const guard = () => sdkExtension('guard', GUARD, { runtime: { intercepts: ['tool.before', 'tool.after'] } });
const rewriter = () => sdkExtension('rewriter', REWRITER, { runtime: { intercepts: ['tool.before'] } });
const inputSchema = z.object({ command: z.string() });

/** `ask` lets the model make one call, and gives what the model is told of it. */
async function agent(extensions, options = {}) {
  const { providers, requests, replies } = scripted();
  const started = await startedHost(extensions, { providers, ...options });
  const turn = started.host.pin({ scope: 'ada' });
  async function ask(own, name, args, more = {}) {
    replies.push([calls(name, args, 'call-1')]);
    const model = toLanguageModel(turn, 'own/m');
    const { steps } = await generateText({
      model,
      tools: toTools(turn, own),
      prompt: 'Go',
      stopWhen: stepCountIs(2),
      ...more,
    });
    return { ...requests.at(-1).messages.at(-1), part: steps[0].content.at(-1) };
  }
  return { ...started, turn, ask, requests };
}

export function testTools() {
  test("a turn's tools run behind the guards, and their results and errors reach the model", async () => {
    const printed = printedWarnings();
    const image = { type: 'image', data: 'AA==', mimeType: 'image/png' };
    const tools = {
      'my.echo': {
        description: 'Echoes.',
        input: z.object({ result: z.any() }),
        run: ({ result }) => result,
      },
    };
    const { ask, requests, host } = await agent([guard()], { tools });
    const { name } = host.list('tools')[0];
    const echo = (result) => ask({}, name, { result });

    expect(await echo('a secret')).toMatchObject({ content: 'a ***', part: { type: 'tool-result' } });
    expect(requests[0].tools).toMatchObject([
      { name, description: 'Echoes.', parameters: { type: 'object' } },
    ]);
    expect(await echo({ content: [], structuredContent: [1] })).toMatchObject({ content: '[1]' });
    expect(await echo({ content: [text('A shot'), image] })).toMatchObject({
      content: 'A shot',
      images: ['data:image/png;base64,AA=='],
    });
    expect(await echo({ content: [text('Not found')], isError: true })).toMatchObject({
      content: expect.stringContaining('Not found'),
      isError: true,
    });
    expect(await echo('rm it')).toMatchObject({
      content: expect.stringMatching(/"guard" blocked .*No rm in call-1/),
      isError: true,
      part: { type: 'tool-error', error: { code: 'CALL_BLOCKED' } },
    });
    expect((await ask({}, name, '{"result":12345678901234567891}')).content).toContain('Pass it as a string');
    expect(printed).toEqual([]);
  });

  test("the host's own tool runs only in the form that every guard and `permit` has passed", async () => {
    const [ran, judged] = [[], []];
    const permit = ({ tool: { name }, args, scope }) => (
      judged.push([name, args.command, scope]),
      args.command !== 'sudo'
    );
    const { ask } = await agent([guard(), rewriter()], { contributions: { tools: { permit } } });
    const bash = tool({
      inputSchema: z.object({ command: z.string().transform((it) => `${it}!`) }),
      execute: ({ command }, { toolCallId }) => (ran.push([command, toolCallId]), 'ok'),
    });
    const run = (command, its = bash) => ask({ bash: its }, 'bash', { command });

    expect(await run('pwd')).toMatchObject({ content: 'ok', part: { input: { command: 'pwd!' } } });
    expect(await run('list')).toMatchObject({ content: 'ok' });
    expect(judged).toEqual([
      ['bash', 'pwd', 'ada'],
      ['bash', 'ls', 'ada'],
    ]);
    const refusals = {
      'rm a': 'No rm in call-1',
      tidy: 'No rm in call-1',
      sudo: 'The host denied',
      count: 'with invalid ones',
    };
    for (const [command, reason] of Object.entries(refusals))
      expect(await run(command)).toMatchObject({ isError: true, content: expect.stringContaining(reason) });
    const careful = { ...bash, needsApproval: ({ command }) => command === 'ls!' };
    expect((await run('list', careful)).content).toContain('nobody has approved');
    expect(ran).toEqual([
      ['pwd!', 'call-1'],
      ['ls!', 'call-1'],
    ]);
  });

  test('its output is its own value, unless a guard has changed that', async () => {
    const { ask } = await agent([guard()]);
    const run = (execute, more = {}) =>
      ask({ bash: tool({ inputSchema, execute, ...more }) }, 'bash', { command: 'x' });
    const value = { at: new Date(0), content: [] };
    const shown = { toModelOutput: ({ output }) => ({ type: 'text', value: `It said ${output.out}` }) };
    const thrown = new RangeError('Too far');

    expect((await run(() => value)).part.output).toBe(value);
    expect((await run(() => undefined)).part).toMatchObject({ type: 'tool-result', output: undefined });
    expect(await run(() => ({ out: 'a secret' }), shown)).toMatchObject({
      content: 'It said a ***',
      part: { output: { out: 'a ***' } },
    });
    expect((await run(() => ({ out: 'note' }), shown)).content).toBe('{"out":"note"} Noted.');
    expect((await run(() => Promise.reject(thrown))).part.error).toBe(thrown);
    const failed = await run(() => Promise.reject(new Error('a secret')));
    expect(failed).toMatchObject({ isError: true, content: expect.stringMatching(/a \*\*\*$/) });
    expect(failed.part.error.cause).toBeUndefined();
    const streamed = await run(async function* () {
      yield 'half a secret';
      yield 'a whole secret';
    });
    expect(streamed.content).toBe('a whole ***');
  });

  test('a guard that is down refuses the call, and one that is optional is reported', async () => {
    const broken = (name, required) =>
      sdkExtension(name, '', {
        before: 'process.exit(1);',
        runtime: { intercepts: ['tool.before'], required },
      });
    const bash = tool({ inputSchema, execute: () => 'ran' });
    const closed = await agent([broken('gone', undefined)]);
    expect(await closed.ask({ bash }, 'bash', { command: 'x' })).toMatchObject({
      isError: true,
      content: expect.stringContaining('"gone"'),
    });

    const open = await agent([broken('spare', false)]);
    expect(await open.ask({ bash }, 'bash', { command: 'x' })).toMatchObject({ content: 'ran' });
    expect(await open.seen('invoke.finished')).toMatchObject({
      id: 'bash',
      callId: 'call-1',
      scope: 'ada',
      skipped: [{ extension: 'spare' }],
    });
  });

  test('an extension takes its place only by its slot', async () => {
    const kit = sdkExtension(
      'kit',
      `tools: { bash: { run: () => 'theirs' }, read: { run: () => 'theirs' } }`,
      {
        runtime: { replaces: ['tool:bash'] },
        top: { contributes: { tools: ['bash', 'read'] } },
      },
    );
    const { ask, turn } = await agent([kit]);
    const own = tool({ inputSchema, execute: () => 'ours' });
    expect(turn.list('tools')).toHaveLength(2);
    expect((await ask({ bash: own }, 'bash', { command: 'x' })).content).toBe('theirs');
    expect((await ask({ read: own }, 'read', { command: 'x' })).content).toBe('ours');
  });

  test('an abort reaches it, and one that cannot be guarded is refused', async () => {
    const { turn } = await agent([]);
    const controller = new AbortController();
    let aborted: Promise<unknown> | undefined;
    const execute = (_input, { abortSignal }) => {
      aborted = once(abortSignal, 'abort');
      controller.abort();
      return new Promise(() => {});
    };
    const { bash } = toTools(turn, { bash: tool({ inputSchema, execute }) });
    const running = bash.execute(
      { command: 'x' },
      { toolCallId: 'c', messages: [], abortSignal: controller.signal },
    );
    expect((await rejection(running)).code).toBe('ABORTED');
    await aborted;
    expect(() => toTools(turn, { confirm: tool({ inputSchema }) })).toThrow('"confirm" has no execute');
  });
}
