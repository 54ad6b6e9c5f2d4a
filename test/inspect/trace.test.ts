import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { inspectTrace, parseTrace, readTrace } from '../../src/entries/inspect.js';
import { replayTrace } from '../../src/entries/testing.js';
import { appends, onInput, scratch, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost, testHost } from '../support/hosts.js';
import { connect, get, inspected, recorded, stateOf } from './support.js';

async function saved() {
  const { host } = testHost([sdkExtension('tag', appends('é'), { runtime: onInput })]);
  const inspector = await inspected(host, { payloads: true });
  await host.start();
  await host.intercept('input.receive', { text: 'line\u2028break\n' });
  await host.stop();
  const path = join(scratch(), 'new', 'trace.ndjson');
  await inspector.saveTrace(path);
  return { inspector, path, text: readFileSync(path, 'utf8'), records: inspector.trace().records };
}

test('the saved file, the download and the buffer hold the same, and the file opens with no host', async () => {
  const { inspector, path, text, records } = await saved();
  const download = await get(`${inspector.url}trace.ndjson`);
  expect(download.body).toBe(text);
  expect(download.headers['content-disposition']).toMatch(/^attachment; filename="pillion-[\dT-]+\.ndjson"$/);
  expect(await readTrace(path)).toMatchObject({
    header: { version: 2, payloads: true },
    records,
    problems: [],
  });
  expect(statSync(path).mode & 0o077).toBe(0);

  expect((await rejection(inspector.saveTrace(dirname(path)))).code).toBe('TRACE_UNAVAILABLE');
  expect(readdirSync(dirname(dirname(path))).sort()).toEqual(['new', 'node_modules']);

  writeFileSync(path, text.slice(0, -10));
  const opened = await inspectTrace(path);
  onTestFinished(() => opened.close());
  const page = await connect(opened.url);
  expect(page.hello).toMatchObject({
    source: 'trace',
    readOnly: true,
    problems: [expect.stringContaining('cut off')],
  });
  expect(await page.command({ type: 'reload' })).toMatchObject({ error: { code: 'INSPECTOR_READ_ONLY' } });
  const last = records.at(-2)!;
  await page.seen(last.type, ({ seq }) => seq === last.seq);
  expect(page.records).toEqual(records.slice(0, -1));
  expect(await replayTrace(path)).toMatchObject({ ok: true, problems: opened.problems });
});

test('a damaged trace says what is wrong, and the readable part opens', async () => {
  const { text, records } = await saved();
  const lines = text.trimEnd().split('\n');
  const withLine = (index: number, line: string) => parseTrace(lines.with(index, line).join('\n'));

  expect(parseTrace(`\uFEFF${text.replaceAll('\n', '\r\n')}\r\n`)).toMatchObject({ records, problems: [] });
  expect(parseTrace(lines.slice(0, 6).join('\n'))).toMatchObject({
    records: records.slice(0, 5),
    problems: [
      `The trace is cut off after 5 of its ${records.length} records. What comes before the cut is shown.`,
    ],
  });
  for (const damage of [
    '<<<<<<< HEAD',
    'null',
    '{"type":"step","seq":8,"at":1}',
    lines[7]!,
    lines[8]!.replace('"seq":8', '"seq":8000'),
  ]) {
    expect(withLine(8, damage)).toMatchObject({
      records: records.toSpliced(7, 1),
      problems: [expect.stringMatching(/^Line 9 could not be read/)],
    });
  }
  expect(withLine(8, '{"type":"constructor","seq":8,"at":1}').problems).toEqual([]);
  expect(withLine(0, lines[0]!.replace('"version":2', '"version":3'))).toMatchObject({
    records,
    problems: [expect.stringMatching(/format version 3.*reads version 2.*upgrade/)],
  });
  const deep = `{"type":"step","seq":8,"at":1,"transitions":[],"stately":{"sessionId":"x","event":{"type":"x"},"snapshot":{"status":"active","value":${'{"a":'.repeat(20_000)}"b"${'}'.repeat(20_000)}}}}`;
  expect(withLine(8, deep).problems).toHaveLength(1);

  const place = fc.integer({ min: lines[0]!.length + 1, max: text.length - 2 });
  fc.assert(
    fc.property(place, (end) => {
      const cut = parseTrace(text.slice(0, end));
      expect(cut.problems).toEqual([expect.stringContaining('cut off')]);
      expect(cut.records).toEqual(records.slice(0, cut.records.length));
    }),
    { seed: 5, numRuns: 30 },
  );
  fc.assert(
    fc.property(place, fc.string({ maxLength: 3 }), (at, noise) => {
      const read = parseTrace(text.slice(0, at) + noise + text.slice(at + 1));
      expect(read.records.length).toBeGreaterThanOrEqual(records.length - 2);
      expect(() => stateOf(read.records)).not.toThrow();
    }),
    { seed: 5, numRuns: 100 },
  );
});

test.each([
  ['', 'The file is empty'],
  ['{"level":"info"}\n', 'not a Pillion trace: its first line'],
  ['{"format":"pillion-trace","vers', 'cut off or damaged in its first line'],
  [Buffer.from('\uFEFF{"format":"pillion-trace"}', 'utf16le'), 'not UTF-8'],
])('a file that is no trace is refused: %#', async (content, why) => {
  const path = join(scratch(), 'file');
  writeFileSync(path, content);
  expect(await rejection(inspectTrace(path))).toMatchObject({
    code: 'TRACE_UNAVAILABLE',
    message: expect.stringContaining(why),
  });
});

test('a missing file and a folder are refused', async () => {
  expect((await rejection(readTrace(join(scratch(), 'gone')))).message).toContain('ENOENT');
  expect((await rejection(readTrace(scratch()))).message).toContain('not a file');
});

test('the parser and the fold need nothing of Node', async () => {
  const entryPoints = ['visualize/trace.ts', 'visualize/state.ts'];
  const built = await build({
    entryPoints,
    bundle: true,
    platform: 'browser',
    write: false,
    outdir: 'unused',
  });
  expect(built.errors).toEqual([]);
});

test("each generation's contributions are in the trace, redacted", async () => {
  const tool = (name: string) =>
    `tools: { ${name}: { description: 'Uses correct horse', input: { type: 'object' }, run: () => 1 } }`;
  const extension = sdkExtension('math', tool('add'), { top: { contributes: { tools: ['add', 'sum'] } } });
  const { host } = await startedHost([{ path: extension.path, config: { password: 'correct horse' } }]);
  const recording = recorded(host);
  host.pin();
  extension.edit(tool('sum'));
  await host.reload();

  const path = join(scratch(), 'trace.ndjson');
  await recording.saveTrace(path);
  const { records, problems } = await readTrace(path);
  expect(problems).toEqual([]);
  expect(stateOf(records).generations.map(({ offer }) => offer)).toEqual(
    ['add', 'sum'].map((id) => ({
      contributions: [{ kind: 'tools', id, extension: 'math', description: 'Uses [redacted]' }],
      total: 1,
    })),
  );
});
