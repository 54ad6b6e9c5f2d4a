import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod/mini';
import { defineKind, standardKinds } from '../../src/entries/contract.js';
import { createHost } from '../../src/entries/index.js';
import { startTestHost } from '../../src/entries/testing.js';
import { Puppet, puppetHost, started, type Loose } from '../host/puppet.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost } from '../support/hosts.js';

const text = { input: z.string(), output: z.string() };
const exporters = defineKind({
  noun: 'exporter',
  descriptor: z.strictObject({ label: z._default(z.string(), ''), aliases: z.optional(z.array(z.string())) }),
  operations: {
    run: text,
    check: { ...text, optional: true },
    pages: { input: z.int(), output: z.string(), streams: true, optional: true },
  },
  options: z.strictObject({ reserved: z.optional(z.array(z.string())) }),
  conflicts: {
    normalize: (name) => name.toLowerCase(),
    aliases: ({ aliases }) => aliases,
    reserved: ({ reserved }) => reserved,
  },
  authorize({ scope }) {
    if (scope === 'guest') throw new Error('guests may not export');
  },
});
const kinds = { exporters };
const declared = { top: { contributes: { exporters: '*' } } };

/** A sidecar in the test, which answers every operation with its own name. */
function offering(
  name: string,
  descriptors: Record<string, object>,
  top: object = declared.top,
  kind = 'exporters',
) {
  const puppet = new Puppet(name, {
    top,
    hello: { pillion: { features: ['contributions'] } },
    on: { 'pillion/invoke': () => ({ value: name }) },
  });
  const offers = (its: Record<string, Loose>) => {
    const contributions = Object.entries(its).map(([id, { operations = ['run'], ...descriptor }]) => ({
      kind,
      id,
      descriptor,
      operations,
    }));
    puppet.on['pillion/offer'] = () => ({ contributions });
  };
  offers(descriptors);
  return Object.assign(puppet, { offers });
}
const hostOf = (puppets: Puppet[], options = {}): Promise<Loose> =>
  started(puppets, { kinds, ...options } as never);
const ids = (calls, kind = 'exporters') => calls.list(kind).map(({ id, extension }) => `${extension}:${id}`);
const messages = (errors) => errors?.map(({ message }) => message);

test("a host's own kind works through the SDK: operations, streams, and what setup finds", async () => {
  const pdf = sdkExtension(
    'pdf',
    `contributes: { exporters: { pdf: {
      label: 'PDF',
      run(markdown) { return this.label + ' of ' + markdown; },
      check: () => String(made),
      async *pages(count, ctx) {
        try {
          for (made = 0; made < count; made++) yield 'x'.repeat(1024);
          if (count === 1) yield 7;
          if (count === 2) throw new Error('out of ink');
        } finally { if (ctx.signal.aborted) ctx.log.info('cancelled'); }
      },
    } } },
    async setup({ config }) {
      return {
        contributes: { exporters: { [config.format]: { run: () => 'started: ' + hasStarted } } },
        intercept: { 'input.receive': () => ({ decision: 'block' }) },
      };
    },
    start() { hasStarted = true; }`,
    { ...declared, runtime: { intercepts: ['input.receive'] }, before: 'let made = 0, hasStarted = false;' },
  );
  const { host, next, events }: Loose = await startedHost(
    [{ path: pdf.path, required: true, config: { format: 'html' } }],
    { kinds } as never,
  );
  expect(host.list('exporters')).toEqual([
    { id: 'pdf', extension: 'pdf', label: 'PDF', operations: ['run', 'check', 'pages'] },
    { id: 'html', extension: 'pdf', label: '', operations: ['run'] },
  ]);
  expect(await host.invoke('exporters', 'PDF', 'notes')).toBe('PDF of notes');
  expect(await host.invoke('exporters', 'html', '')).toBe('started: true');
  expect((await host.intercept('input.receive', { text: 'hi' })).outcome).toBe('block');

  const pages = (count, options?) =>
    host.invoke('exporters', 'pdf', count, { operation: 'pages', ...options });
  expect(await collect(pages(2_000))).toHaveLength(2_000);
  expect(events.at(-1)).toMatchObject({ type: 'invoke.finished', operation: 'pages', chunks: 2_000 });
  for (const [call, code] of [
    [() => collect(pages(1)), 'INVALID_RESULT'],
    [() => collect(pages(2)), 'STREAM_FAILED'],
    [() => collect(pages('many')), 'INVALID_PAYLOAD'],
    [() => collect(pages(5, { scope: 'guest' })), 'CALL_BLOCKED'],
    [() => collect(host.invoke('exporters', 'html', 1, { operation: 'pages' })), 'UNKNOWN_OPERATION'],
    [() => host.invoke('exporters', 'pdf', '', { scope: 'guest' }), 'CALL_BLOCKED'],
    [() => host.invoke('exporters', 'pdf', '', { operation: 'constructor' }), 'UNKNOWN_OPERATION'],
    [() => host.invoke('exporters', 'pdf', '', { timeoutMs: 0 }), 'INVALID_OPTIONS'],
    [() => host.invoke('exporters', undefined, ''), 'UNKNOWN_CONTRIBUTION'],
    [() => host.invoke('tools', 'add', {}), 'UNKNOWN_KIND'],
    [() => host.invoke('constructor', 'add', {}), 'UNKNOWN_KIND'],
  ] as const)
    expect((await rejection(call())).code).toBe(code);

  // A reader that waits holds the generator back, a reload does not cut the stream, and leaving cancels it.
  const reader = pages(1_000_000)[Symbol.asyncIterator]();
  await reader.next();
  expect(Number(await host.invoke('exporters', 'pdf', '', { operation: 'check' }))).toBeLessThan(1_000);
  await host.reload({ force: true });
  for (let read = 0; read < 1_000; read++) expect((await reader.next()).done).toBe(false);
  const cancelled = next('log', ({ message }) => message === 'cancelled');
  await reader.return();
  await cancelled;
});

test('contributions change at the cutover, a pin keeps its own, and a failed start leaves none', async () => {
  const version = (id: string, more = '') =>
    `contributes: { exporters: { ${id}: { run: () => '${id}' } } }, ${more}`;
  const office = sdkExtension('office', version('doc'), declared);
  const { host }: Loose = await startedHost([office], { kinds } as never);
  const pin = host.pin();
  office.edit(version('docx'));
  await host.reload();
  expect([ids(pin), ids(host)]).toEqual([['office:doc'], ['office:docx']]);
  expect(await pin.invoke('exporters', 'doc', '')).toBe('doc');
  expect((await rejection(host.invoke('exporters', 'doc', ''))).code).toBe('UNKNOWN_CONTRIBUTION');
  pin.release();
  expect((await rejection(pin.invoke('exporters', 'doc', ''))).code).toBe('PIN_RELEASED');

  office.edit(version('odt', 'setup() { throw new Error("no licence"); }'));
  const { status, failed } = await host.reload();
  expect([status, failed[0].error.code]).toEqual(['rolled-back', 'HANDSHAKE_FAILED']);
  expect(failed[0].error.message).toContain('no licence');
  expect(ids(host)).toEqual(['office:docx']);
});

test('a restart that offers the same stays in its generation, and one that offers something else does not', async () => {
  const moody = offering('moody', { a: {} });
  const { host, next } = await hostOf([moody]);
  const back = next('sidecar.state', ({ state }) => state === 'ready');
  moody.exit(1);
  await back;
  expect([await host.invoke('exporters', 'a', ''), host.snapshot().generation]).toEqual(['moody', 1]);

  const pin = host.pin();
  const recovered = next('reload.finished');
  moody.offers({ b: {} });
  moody.exit(1);
  expect(await recovered).toMatchObject({
    cause: 'recovery',
    report: { status: 'committed', generation: 2 },
  });
  expect(ids(host)).toEqual(['moody:b']);
  expect((await rejection(pin.invoke('exporters', 'b', ''))).code).toBe('UNKNOWN_CONTRIBUTION');
});

test('the first wins a name, any id beats an alias, and each loser is reported once with both sides', async () => {
  const first = offering('first', { pdf: { aliases: ['print', 'html', 'raw'] } });
  const second = offering('second', { PDF: {}, html: {}, Raw: {} });
  const { host, warnings } = await hostOf([first, second], {
    contributions: { exporters: { reserved: ['RAW'] } },
  });
  expect(ids(host)).toEqual(['first:pdf', 'second:html']);
  expect(await Promise.all(['Print', 'html'].map((id) => host.invoke('exporters', id, '')))).toEqual([
    'first',
    'second',
  ]);
  const expected = [
    'The exporter "PDF" of "second" is left out in favour of the exporter "pdf" of "first": the name is taken.',
    'The exporter "Raw" of "second" is left out in favour of the host: the name is reserved.',
    'The alias "html" of the exporter "pdf" of "first" is left out in favour of the exporter "html" of "second": the name is taken.',
    'The alias "raw" of the exporter "pdf" of "first" is left out in favour of the host: the name is reserved.',
  ];
  const report = await host.reload({ force: true });
  for (const diagnostics of [report.diagnostics, host.snapshot().diagnostics, warnings()])
    expect(messages(diagnostics)).toEqual(expected);
  expect(report.diagnostics[0]).toMatchObject({
    code: 'CONTRIBUTION_CONFLICT',
    extension: 'second',
    details: { claimants: ['first', 'second'] },
  });

  // The loser needs no restart to get the name.
  const { started: restarted } = await host.reload({ extensions: [second.extension.path] });
  expect([restarted, await host.invoke('exporters', 'pdf', '')]).toEqual([[], 'second']);
});

test('a rule may compare pairs, and one that throws costs only that contribution', async () => {
  const paths = defineKind({
    descriptor: z.object({}),
    operations: { run: text },
    conflicts: {
      overlap: (later, earlier) => (later.id.startsWith(earlier.id) ? 'it lies under that' : undefined),
    },
    offers: ({ id }) => id !== '/boom' || JSON.parse('{'),
    lookup: (asked) => [asked, asked.slice(0, 2)],
  });
  const top = { contributes: { paths: '*' } };
  const puppets = [
    offering('one', { '/a': {}, '/boom': {} }, top, 'paths'),
    offering('two', { '/a/b': {}, '/c': {} }, top, 'paths'),
  ];
  const { host } = await hostOf(puppets, { kinds: { paths } });
  expect(ids(host, 'paths')).toEqual(['one:/a', 'two:/c']);
  expect(await host.invoke('paths', '/c/d', '')).toBe('two');
  expect(messages(host.snapshot().diagnostics)).toEqual([
    expect.stringContaining('A rule of the kind "paths" threw on the paths contribution "/boom"'),
    expect.stringMatching(/"\/a\/b" of "two".*"\/a" of "one": it lies under that/),
  ]);
});

test.each([
  [undefined, ['one:a'], /"b" of "two".*only one can be in force/],
  ['b', ['two:b'], /"a" of "one".*in favour of .*"b" of "two"/],
  ['two', ['two:b'], /"a" of "one".*in favour of .*"b" of "two"/],
  [false, [], /^$/],
  ['c', [], /has chosen .* "c", which no extension contributes/],
])('an exclusive kind with the choice %s', async (use, inForce, diagnostic) => {
  const only = {
    ...exporters,
    options: z.any(),
    conflicts: { exclusive: true, choice: (options) => options.use },
  };
  const options = { kinds: { exporters: only }, contributions: { exporters: { use } } };
  const { host } = await hostOf([offering('one', { a: {} }), offering('two', { b: {} })], options);
  expect(ids(host)).toEqual(inForce);
  expect(messages(host.snapshot().diagnostics)?.join() ?? '').toMatch(diagnostic);
});

test('what goes beyond the manifest or does not fit its kind fails the start, naming the cure', async () => {
  const manifest = (written: unknown) => ({ contributes: { exporters: written } });
  const cases = [
    [{ pdf: {} }, {}, 'UNDECLARED_CONTRIBUTION', 'Add "contributes": { "exporters": ["pdf"] } to'],
    [{ pdf: {} }, manifest(['pfd']), 'UNDECLARED_CONTRIBUTION', '"exporters": ["pfd", "pdf"]'],
    [{ pdf: {} }, manifest({ doc: {} }), 'UNDECLARED_CONTRIBUTION', 'Add "pdf": {} to contributes.exporters'],
    [{ pdf: { label: 7 } }, manifest('*'), 'INVALID_CONTRIBUTION', 'exporters["pdf"].label: expected string'],
    [{ pdf: { lable: '' } }, manifest('*'), 'INVALID_CONTRIBUTION', 'did you mean "label"?'],
    [
      { pdf: { operations: [] } },
      manifest('*'),
      'INVALID_CONTRIBUTION',
      'exporters["pdf"].run: must be a function',
    ],
    [{ pdf: { operations: ['rnu'] } }, manifest('*'), 'INVALID_CONTRIBUTION', 'Did you mean "run"?'],
    [{ 'p\u001b[2Jdf': {} }, manifest('*'), 'INVALID_CONTRIBUTION', 'an id must be'],
    [
      { pdf: { label: 'A' } },
      manifest({ pdf: { label: 'B' } }),
      'INVALID_CONTRIBUTION',
      'label: is not what its manifest declares',
    ],
  ] as const;
  const bad = cases.map(([descriptors, top], index) => offering(`bad${index}`, descriptors, top));
  const good = offering(
    'good',
    { pdf: { aliases: ['print'] } },
    manifest({ pdf: { label: 'From the manifest' } }),
  );
  const foreign = offering('foreign', { x: {} }, { contributes: { themes: '*' } }, 'themes');
  const schema = offering(
    'schema',
    { add: { parameters: { required: 'a' } } },
    { contributes: { tools: '*' } },
    'tools',
  );
  const { host }: Loose = puppetHost([...bad, schema, good, foreign], {
    kinds: { ...standardKinds, exporters },
  } as never);
  const { failed, diagnostics } = await host.start();
  expect(failed.map(({ error }) => [error.code, `${error.message} ${error.hint}`])).toEqual([
    ...cases.map(([, , code, words]) => [code, expect.stringContaining(words)]),
    [
      'INVALID_CONTRIBUTION',
      expect.stringContaining('tools["add"].parameters: This JSON Schema cannot be used'),
    ],
  ]);
  expect(JSON.stringify(failed)).not.toContain('\\u001b');
  expect(host.list('exporters')).toMatchObject([
    { extension: 'good', label: 'From the manifest', aliases: ['print'] },
  ]);
  expect(diagnostics).toMatchObject([{ code: 'UNKNOWN_KIND', extension: 'foreign' }]);
  expect(() => host.list('exporters')[0].aliases.push('mine')).toThrow(TypeError);
});

test('a plain peer is never asked, even if its manifest declares contributions', async () => {
  const plain = new Puppet('plain', declared);
  const { host } = await hostOf([plain]);
  expect(host.list('exporters')).toEqual([]);
  expect(plain.frames.filter(({ method }) => method.startsWith('pillion/'))).toEqual([]);
});

test.each([
  [{ contributions: { tool: {} } }, 'there is no kind "tool". Did you mean "tools"?'],
  [{ contributions: { tools: { allow: 'add' } } }, 'options.contributions.tools.allow: expected array'],
  [{ kinds: { models: exporters } }, 'options.kinds.models'],
  [{ kinds: { x: { operations: {} } } }, 'options.kinds.x.descriptor'],
  [
    { kinds: { x: { ...exporters, lifecycle: { start: 'run', stop: 'halt' } } } },
    'options.kinds.x.lifecycle',
  ],
])('createHost refuses %#', (options, problem) => {
  expect(() => createHost({ extensions: [], ...options } as never)).toThrow(problem);
});

test('of two with one id in one extension, the second is left out', async () => {
  const twice = offering('twice', {});
  const announce = (label: string) => ({
    kind: 'exporters',
    id: 'a',
    descriptor: { label },
    operations: ['run'],
  });
  twice.on['pillion/offer'] = () => ({ contributions: [announce('first'), announce('second')] });
  const { host } = await hostOf([twice]);
  expect(host.list('exporters')).toMatchObject([{ label: 'first' }]);
  expect(messages(host.snapshot().diagnostics)).toEqual([expect.stringContaining('"a" to exporters twice')]);
});

test('fakes contribute, and their calls are audited without their input', async () => {
  const audit = { path: join(scratch(), 'audit.jsonl') };
  const host = await startTestHost({
    kinds: { ...standardKinds, exporters },
    audit,
    extensions: [
      {
        name: 'fake',
        tools: {
          shout: {
            input: z.object({ word: z.string().check(z.refine((it) => it !== '')) }),
            run: ({ word }) => word,
          },
        },
        contributes: {
          exporters: { txt: { label: 'Text', run: () => '', pages: (count) => 'abc'.slice(0, count) } },
        },
      },
    ],
  });
  onTestFinished(() => host.stop());
  expect((await host.invoke('tools', 'shout', { word: 'private' })).content[0]?.text).toBe('private');
  expect((await rejection(host.invoke('tools', 'shout', { word: '' }))).code).toBe('INVALID_PAYLOAD');
  expect(await collect(host.invoke('exporters', 'txt', 2, { operation: 'pages' }))).toEqual(['a', 'b']);
  await host.stop();
  const log = readFileSync(audit.path, 'utf8');
  expect(
    [...log.matchAll(/"method":"invoke","hook":"(.*?)".*"result":"(.*?)"/g)].map(([, ...fields]) => fields),
  ).toEqual([
    ['tools/shout#run', 'ok'],
    ['tools/shout#run', 'INVALID_PAYLOAD'],
    ['exporters/txt#pages', 'ok'],
  ]);
  expect(log).not.toContain('private');
});

test('a setup that awaits an effect fails at once, and the same effect in start waits for the cutover', async () => {
  const options = { runtime: { capabilities: ['state'] } };
  const write = `await ctx.state.set('seen', true); ctx.log.info('written');`;
  const eager = sdkExtension('eager', `async setup(ctx) { ${write} }`, options);
  const patient = sdkExtension(
    'patient',
    `async setup(ctx) { await ctx.state.get('seen'); }, async start(ctx) { ${write} }`,
    options,
  );
  const { seen } = await startedHost([eager, patient]);
  const { error } = await seen('sidecar.state', (it) => it.extension === 'eager' && it.state === 'stopped');
  expect(error?.message).toMatch(/"state.set" during its setup.*Move the call from setup\(\) to start\(\)/);
  await seen('log', ({ extension, message }) => extension === 'patient' && message === 'written');
});

test('a kind may have no operations, and a misspelt field of one is named', () => {
  const themes = defineKind({ descriptor: z.object({ color: z.string() }) });
  const hostWith = (fields: object) => () =>
    createHost({ extensions: [], home: scratch(), kinds: { themes: { ...themes, ...fields } } });
  expect(hostWith({})).not.toThrow();
  expect(hostWith({ conflict: { exclusive: true } })).toThrow('Did you mean "conflicts"?');
  expect(hostWith({ operations: { run: { ...text, stream: true } } })).toThrow('Did you mean "streams"?');
});

test('one that joins late takes no name from one that is serving, until it starts in time', async () => {
  const slow = offering('slow', { pdf: {}, odt: {} });
  const offer = slow.on['pillion/offer'];
  slow.on['pillion/offer'] = () => undefined;
  const quick = offering('quick', { pdf: {} });
  const { host, next } = await hostOf([slow, quick], { timeouts: { graceMs: 1 } });
  const { id } = await slow.got('pillion/offer');
  await expect.poll(() => ids(host)).toEqual(['quick:pdf']);

  const joined = next('generation.active');
  slow.send({ id, result: offer() });
  await joined;
  expect(ids(host)).toEqual(['slow:odt', 'quick:pdf']);
  expect(host.snapshot().diagnostics).toMatchObject([{ code: 'CONTRIBUTION_CONFLICT', extension: 'slow' }]);

  slow.on['pillion/offer'] = offer;
  await host.reload({ force: ['slow'] });
  expect(ids(host)).toEqual(['slow:pdf', 'slow:odt']);
});
