import { expect, onTestFinished, test } from 'vitest';
import { startTestHost } from '../../src/entries/testing.js';

async function start(options) {
  const host = await startTestHost(options);
  onTestFinished(() => host.stop());
  const { spans } = host[Symbol.for('pillion.introspection')];
  const roots = [];
  const stop = spans.observe((begun, parent) => {
    const span = { begun, parts: [], end: (ended) => void (span.ended = ended) };
    (parent?.parts ?? roots).push(span);
    return span;
  });
  return { host, spans, stop, roots, outline: () => roots.flatMap((root) => linesOf(root)) };
}

function linesOf({ begun, ended, parts }, indent = '') {
  const subject = begun.reason ?? begun.extension ?? begun.point ?? begun.name ?? begun.id ?? begun.method;
  const outcome = ended ? (ended.error?.code ?? ended.decision) : 'OPEN';
  const line = [begun.type, subject, begun.recheck && 'again', outcome].filter(Boolean).join(' ');
  return [indent + line, ...parts.flatMap((part) => linesOf(part, `${indent}  `))];
}

const kit = { name: 'kit', tools: { echo: { description: 'Echoes', run: ({ text }) => String(text) } } };
const guard = (name, answer) => ({ name, intercept: { 'tool.before': answer } });

test('a tool call is followed through each guard, the permit, the second round, the tool and the hooks after it', async () => {
  const { host, outline, roots } = await start({
    extensions: [
      kit,
      guard('a', () => {}),
      guard('b', () => ({ decision: 'replace', patch: { arguments: '{"text":"new"}' } })),
      { name: 'c', intercept: { 'tool.after': () => {} } },
    ],
    contributions: { tools: { permit: () => true } },
  });
  await host.invoke('tools', 'echo', { text: 'old' }, { scope: 's' });
  expect(outline()).toEqual([
    'call echo',
    '  round tool.before continue',
    '    hook a continue',
    '    hook b replace',
    '  permit allow',
    '  round tool.before again continue',
    '    hook a again continue',
    '  run echo',
    '  round tool.after continue',
    '    hook c continue',
  ]);
  expect(roots[0]).toMatchObject({
    begun: { method: 'invoke', kind: 'tools', scope: 's', depth: 0, input: { text: 'old' } },
    ended: { generation: 1, target: { id: 'echo', extension: 'kit' } },
  });
  expect(roots[0].parts[3].begun.input).toEqual({ text: 'new' });
});

test('a refusal has its reason, and an abort leaves no span open', async () => {
  const abort = new AbortController();
  const answer = ({ arguments: args }) =>
    args.includes('hang') ? new Promise(() => abort.abort()) : { decision: 'block', reason: 'no' };
  const { host, outline, roots } = await start({ extensions: [kit, guard('a', answer)] });
  await expect(host.invoke('tools', 'echo', {})).rejects.toThrow('blocked');
  await expect(host.invoke('tools', 'echo', { text: 'hang' }, { signal: abort.signal })).rejects.toThrow(
    'abort',
  );
  expect(outline()).toEqual([
    'call echo CALL_BLOCKED',
    '  round tool.before block',
    '    hook a block',
    'call echo ABORTED',
    '  round tool.before ABORTED',
    '    hook a ABORTED',
  ]);
  expect(roots[0].parts[0].parts[0].ended.reason).toBe('no');
});

test('a wait for a restart is a span', async () => {
  const { host, outline } = await start({ extensions: [kit] });
  await host.crash('kit');
  await host.invoke('tools', 'echo', {});
  expect(outline()).toEqual(['call echo', '  wait restart', '  run echo']);
});

test('streams, observations, events and the calls within a tool of the host are followed', async () => {
  const chunks = [
    { type: 'text', text: 'a' },
    { type: 'text', text: 'b' },
  ];
  const { host, outline } = await start({
    extensions: [{ ...kit, providers: { 'p/m': { stream: () => chunks } } }],
    tools: { outer: { description: 'Nests', run: (_, ctx) => ctx.host.invoke('tools', 'echo', {}) } },
  });
  await host.invoke('tools', 'outer', {});
  host.emit('input.receive', { text: 'hi' });
  host.publish('note.saved', {});
  for await (const chunk of host.stream('plugin/kit/p/m', { messages: [] })) if (chunk) break;
  expect(outline()).toEqual([
    'call outer',
    '  run outer',
    '    call echo',
    '      run echo',
    'call input.receive',
    'call note.saved',
    'call plugin/kit/p/m ABORTED',
  ]);
});

test('an observer that throws harms no call and no other observer, and is reported once', async () => {
  let runs = 0;
  const { host, spans, outline, stop } = await start({
    extensions: [],
    tools: { own: { description: 'Counts', run: () => String(++runs) } },
  });
  const fail = () => {
    throw new Error('broken');
  };
  const stops = [
    stop,
    spans.observe(fail),
    spans.observe(() => ({ end: fail, within: fail, traceContext: fail })),
    spans.observe(() => ({ end() {}, within: (run) => [run(), run()] })),
  ];
  await host.invoke('tools', 'own', {});
  expect(await host.invoke('tools', 'own', {})).toMatchObject({ content: [{ text: '2' }] });
  expect(outline()).toEqual(['call own', '  run own', 'call own', '  run own']);
  expect(host.events.filter((it) => it.error?.code === 'LISTENER_FAILED')).toHaveLength(2);
  for (const it of stops) it();
  expect(spans.active).toBeUndefined();
});
