// What JSON, a double or UTF-8 cannot carry fails the one call that has it, naming the field.
import { expect, test } from 'vitest';
import { parseTomlSource } from '../../src/manifest/toml-source.js';
import { terminal } from '../cli/pillion.js';
import { onInput, plainExtension, sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost } from '../support/hosts.js';

const BIG = '1234567890123456789';
const messageOf = async (call) => (await rejection((async () => call())())).message;

test("a sidecar's inexact number or broken text fails that call, and the next is served", async () => {
  // It writes the text of the input into its frames as it is, in Latin-1.
  const raw = plainExtension(
    'raw',
    `hello: { subscriptions: ['input.receive'], providers: [{ ref: 'plugin/raw/a/b' }] },
    on: {
      'extension/intercept': ({ payload }, { id }) =>
        write('"id":' + id + ',"result":{"decision":"replace","replacement":{"text":' + payload.text + '}}'),
      'extension/provider/stream/open'({ streamId }) {
        write('"method":"extension/provider/stream/chunk","params":{"streamId":"' + streamId + '","seq":1,"chunk":{"type":"text","text":"café"}}');
        return { accepted: true };
      },
    }`,
    {
      runtime: { ...onInput, capabilities: ['interceptors', 'providers'], required: true },
      before: `const write = (members) => void process.stdout.write('{"jsonrpc":"2.0",' + members + '}\\n', 'latin1');`,
    },
  );
  const { host, status } = await startedHost([raw]);
  const { pid } = status('raw');
  const answer = (text) => host.intercept('input.receive', { text });
  for (const [text, problem] of [
    [BIG, `result.replacement.text: a double cannot carry ${BIG}`],
    ['1e999', 'result.replacement.text: a double cannot carry 1e999'],
    ['NaN', 'result.replacement.text: JSON cannot carry NaN'],
    ['"café"', 'not UTF-8'],
  ])
    expect(await messageOf(() => answer(text))).toContain(problem);
  const request = { messages: [{ role: 'user', content: 'hi' }] };
  expect(await messageOf(() => collect(host.stream('plugin/raw/a/b', request)))).toContain('not UTF-8');
  expect((await answer('"fine"')).payload).toEqual({ text: 'fine' });
  expect(status('raw').pid).toBe(pid);
});

test('neither the host nor the SDK sends a value that JSON would change', async () => {
  const extension = sdkExtension(
    'odd',
    `tools: { run: { run: ({ script }, ctx) => eval(script) } },
    gatewayMethods: { run: { run: ({ script }) => eval(script) } },
    intercept: { 'tool.before': (call) => call.arguments.includes('rewrite')
      ? { decision: 'replace', patch: { arguments: '{"id":${BIG}}' } } : undefined }`,
    {
      runtime: { intercepts: ['tool.before'], capabilities: ['interceptors', 'state', 'workspace'] },
      top: { contributes: { tools: '*', gatewayMethods: '*' } },
    },
  );
  const { host, seen } = await startedHost([extension]);
  const run = (script, options?) => host.invoke('tools', 'run', { script }, options);
  for (const [call, problem] of [
    [() => run('({ mean: NaN })'), 'result.mean: JSON cannot carry NaN'],
    [
      () => run('({ content: [], structuredContent: { ids: new Set() } })'),
      'structuredContent.ids: JSON cannot carry a Set',
    ],
    [() => host.invoke('gatewayMethods', 'run', { script: '[1n]' }), '[0]: JSON cannot carry a BigInt'],
    [() => run('ctx.state.set("a", { top: Infinity })'), 'value.top: JSON cannot carry Infinity'],
    [() => run('ctx.workspace.write("a", "😀".slice(1))'), 'half of a surrogate pair'],
    [() => run('"rewrite"'), `arguments.id: a double cannot carry ${BIG}`],
    [() => run(new Map()), 'input.script: JSON cannot carry a Map'],
    [() => run('1', { meta: { at: NaN } }), 'meta.at: JSON cannot carry NaN'],
    [() => host.publish('a', { at: [NaN] }), 'payload.at[0]: JSON cannot carry NaN'],
    [
      () => host.reload({ extensions: [{ path: extension.path, config: { max: Infinity } }] }),
      'config: max: JSON cannot carry Infinity',
    ],
  ] as const)
    expect(await messageOf(call)).toContain(problem);

  const ordinary = await run('({ gone: undefined, at: new Date(0), small: 0.1, large: 1e21 })');
  expect(ordinary.structuredContent).toEqual({ at: '1970-01-01T00:00:00.000Z', small: 0.1, large: 1e21 });
  await run('ctx.log.info("odd", { mean: NaN, ids: new Set([1]) })');
  expect(await seen('log', ({ message }) => message === 'odd')).toMatchObject({
    fields: { mean: 'NaN', ids: 'Set(1) { 1 }' },
  });
});

test('the command line refuses input that would change, in a manifest too', async () => {
  const { start, run } = terminal();
  const quiet = sdkExtension('quiet', '');
  const { path } = quiet;
  const { child, ended } = start(['call', path, 'input.receive', '-']);
  child.stdin.end('{"text":"café"}', 'latin1');
  const refusal = (code, text) => ({ code, stderr: expect.stringContaining(text) });
  expect(await ended).toMatchObject(refusal(2, 'not UTF-8: it is in another encoding, such as Windows-1252'));
  expect(await run('call', path, 'input.receive', '{"text":"caf\uFFFD"}')).toMatchObject(
    refusal(2, 'not UTF-8'),
  );
  expect(await run('call', path, 'input.receive', '{}', '--config', `{"chat":${BIG}}`)).toMatchObject(
    refusal(2, `chat: a double cannot carry ${BIG}`),
  );
  quiet.write('pillion.json', `{"name":"quiet","version":"1.0.0","configSchema":{"default":${BIG}}}`);
  expect((await run('call', path, 'input.receive')).stderr).toMatch(
    `configSchema.default: This is not a number that can be kept`,
  );
});

test('a TOML key with thousands of dots is refused at its place', () => {
  expect(() => parseTomlSource({ path: 'extension.toml', text: `\n${'a.'.repeat(10_000)}a = 1` })).toThrow(
    'extension.toml:2:129: a.a.a.a.a.a.a.a: Nested more than 64 levels deep.',
  );
});

test.each([`"${'x'.repeat(300_000)}"`, `"""${'x # "\n'.repeat(50_000)}"""`, `'${'x'.repeat(300_000)}'`])(
  'a long TOML string is kept whole, and the fields after it keep their places (%#)',
  (string) => {
    const text = `# it's first\nlong = ${string}\n[next]\n  field = 1`;
    const { value, locate } = parseTomlSource({ path: 'extension.toml', text });
    expect((value as { long: string }).long).toHaveLength(300_000);
    expect(locate(['next', 'field'])).toEqual({ line: text.split('\n').length, column: 3 });
  },
);

test('TOML of very many values is read without their places, and still checked', () => {
  const read = (last) =>
    parseTomlSource({ path: 'extension.toml', text: `\nlist = [${'1,'.repeat(500_000)}${last}]` });
  expect(read('2').locate(['list'])).toEqual({ line: 1, column: 1 });
  expect(() => read('inf')).toThrow('list[500000]: JSON cannot carry Infinity');
  expect(() => read(`{ ${'a.'.repeat(10_000)}a = 1 }`)).toThrow('Nested more than 64 levels deep.');
});

test('TOML has numbers that JSON has not', () => {
  const read = (value) =>
    parseTomlSource({ path: 'extension.toml', text: `[limits]\nmost = [1, ${value}] # inf\n` });
  for (const value of ['inf', '-inf', '+nan', '1e999', '0.123_456_789_012_345_678_901'])
    expect(() => read(value)).toThrow(/limits\.most\[1\]: This is not a number that can be kept/);
  for (const value of ['0.1', '+1_000', '0xdead', '1979-05-27 07:32:00.999999999999999999', '"inf"'])
    expect(read(value).value).toMatchObject({ limits: { most: { length: 2 } } });
});
