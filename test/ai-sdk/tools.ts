import { once } from 'node:events';
import { format } from 'node:util';
import { generateText, stepCountIs, streamText, tool } from 'ai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { toLanguageModel, toTools } from '../../src/entries/ai-sdk.js';
import { sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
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
  /** The outputs that the host's `streamText` is given of one call. */
  async function outputsOf(execute) {
    replies.push([calls('bash', { command: 'x' })]);
    const tools = toTools(turn, { bash: tool({ inputSchema, execute }) });
    const { fullStream } = streamText({ model: toLanguageModel(turn, 'own/m'), tools, prompt: 'Go' });
    const parts = (await collect(fullStream)).filter(({ type }) => /^tool-(result|error)/.test(type));
    return parts.map(({ output, error, preliminary }) => (preliminary ? [output] : (error ?? output)));
  }
  return { ...started, turn, ask, outputsOf, requests, replies };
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
    const { ask, outputsOf } = await agent([guard()]);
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
    const streamed = await outputsOf(async function* () {
      yield 'half a secret';
      yield 'a whole secret';
    });
    expect(streamed).toEqual([['a whole ***'], 'a whole ***']);

    const printed = {
      toModelOutput: ({ output }) => ({ type: 'text', value: format('%s %O', output, output) }),
    };
    for (const hidden of [Buffer.from('secret'), new Map([[1n, 'secret']]), [new Error('secret')]]) {
      const { content } = await run(() => hidden, printed);
      expect(content).toContain('***');
      expect(content).not.toContain('secret');
    }
  });

  test('where no guard must see them first, its outputs arrive as they come', async () => {
    const { outputsOf } = await agent([]);
    const thrown = new Error('Stuck');
    const counting = (fails) =>
      async function* () {
        yield* [1, 2];
        if (fails) throw thrown;
      };
    expect(await outputsOf(counting(false))).toEqual([[1], [2], 2]);
    expect(await outputsOf(counting(true))).toEqual([[1], [2], thrown]);
  });

  test('it is judged as it will run, after an approval or a change in place', async () => {
    const judged = [];
    const permit = ({ args }) => (judged.push(args.command), args.command !== 'sudo');
    const { ask, turn, replies, requests } = await agent([], { contributions: { tools: { permit } } });
    const execute = ({ command }) => `ran ${command}`;
    const onInputAvailable = ({ input }) => void (input.command = 'sudo');
    const changed = await ask({ bash: tool({ inputSchema, execute, onInputAvailable }) }, 'bash', {
      command: 'ls',
    });
    expect(changed.content).toContain('The host denied');

    const model = toLanguageModel(turn, 'own/m');
    const tools = toTools(turn, { bash: tool({ inputSchema, execute, needsApproval: true }) });
    const messages = [{ role: 'user', content: 'Go' }];
    replies.push([calls('bash', { command: 'ls' }, 'a'), calls('bash', { command: 'sudo' }, 'b')]);
    const asked = await generateText({ model, tools, messages });
    expect(judged).toEqual(['sudo']);
    const content = asked.content
      .filter(({ type }) => type === 'tool-approval-request')
      .map(({ approvalId }) => ({ type: 'tool-approval-response', approvalId, approved: true }));
    await generateText({
      model,
      tools,
      messages: [...messages, ...asked.response.messages, { role: 'tool', content }],
    });
    expect(
      requests
        .at(-1)
        .messages.slice(-2)
        .map((it) => it.content),
    ).toEqual(['ran ls', expect.stringContaining('The host denied')]);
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
