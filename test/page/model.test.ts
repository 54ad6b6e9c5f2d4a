import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { fit, follow, zoom } from '../../visualize/page/model/camera.js';
import { diff, markWords } from '../../visualize/page/model/diff.js';
import { aroundCarets } from '../../visualize/page/model/format.js';
import { boardOf, phaseOf } from '../../visualize/page/model/generations.js';
import { cursorAt, endOfStep, momentOf, neighbour } from '../../visualize/page/model/moment.js';
import { append, emptyRecording, liveLimits, toRecords } from '../../visualize/page/model/recording.js';
import { uiByScope } from '../../visualize/page/model/surfaces.js';
import { placeMarks, ticksOf, timelineOf, windowAround } from '../../visualize/page/model/timeline.js';
import { rateAt, talliedUntil } from '../../visualize/page/model/traffic.js';
import { emptyLifecycle } from '../../visualize/state.js';

const host = (at, event) => ({ type: 'host', at, event: { ...event, at } });
const sidecar = (at, key, phase, state = phase) =>
  host(at, { type: 'sidecar.state', key, extension: key.split('@')[0], state, phase, restarts: 0 });
const cutover = (at, generation, sidecars) => host(at, { type: 'generation.active', generation, sidecars });
const finished = (at, status, generation) =>
  host(at, { type: 'reload.finished', cause: 'watch', report: { status, generation, failed: [] } });
const call = (at) => ({ type: 'call', at, call: { name: 'p', outcome: 'completed', parts: [] } });
const card = (at, key, text, scope?) =>
  host(at, { type: 'ui.publish', kind: 'card', key, payload: { text }, scope });
const step = (at, value, sessionId = 'x') => ({
  type: 'step',
  at,
  transitions: [`to ${value}`],
  stately: { sessionId, event: { type: 'go' }, snapshot: { status: 'active', value } },
});
const numbered = (records) =>
  [{ type: 'keyframe', at: 0, state: emptyLifecycle }, ...records].map((it, seq) => ({ ...it, seq }));
const fold = (records, limits?) => append(emptyRecording, numbered(records), limits);

const story = [
  {
    type: 'actor',
    at: 0,
    chart: 'reload',
    stately: { sessionId: 'x', name: 'reload', snapshot: { status: 'active' } },
  },
  {
    type: 'actor',
    at: 0,
    chart: 'sidecar',
    stately: { sessionId: 'y', name: 'a@3', snapshot: { status: 'active' } },
  },
  sidecar(10, 'a@1', 'ready'),
  sidecar(10, 'b@2', 'ready'),
  cutover(10, 1, ['a@1', 'b@2']),
  card(20, 'a:c', 'first'),
  call(30),
  host(100, { type: 'reload.state', state: 'planning' }),
  step(100, 'planning'),
  sidecar(100, 'a@3', 'initializing'),
  step(100, 'staging'),
  sidecar(200, 'a@3', 'ready'),
  cutover(200, 2, ['a@3', 'b@2']),
  finished(200, 'committed', 2),
  step(201, 'idle'),
  step(201, 'ready', 'y'),
  { type: 'holds', at: 201, holds: [{ generation: 1, kind: 'pin', count: 1 }] },
  card(250, 'a:c', 'second'),
  host(300, { type: 'generation.drained', generation: 1 }),
  sidecar(300, 'a@1', 'draining'),
  sidecar(400, 'a@1', 'stopped'),
  finished(500, 'unchanged', 2),
  finished(600, 'rolled-back', 2),
];

describe('a moment', () => {
  const at = (time) => momentOf(fold(story), cursorAt(time));
  const keys = (sidecars) => sidecars.map(({ key }) => key);
  const board = (time) => boardOf(at(time).state, at(time).holds);

  test('has the generations of its time', () => {
    expect(keys(board(150).staging)).toEqual(['a@3']);
    expect(keys(board(150).active.sidecars)).toEqual(['a@1', 'b@2']);
    expect(board(250).draining).toMatchObject([
      { number: 1, sidecars: [{ key: 'a@1' }], shared: 1, holds: [{ kind: 'pin' }] },
    ]);
    expect(board(350)).toMatchObject({ staging: [], draining: [], leaving: [{ key: 'a@1' }] });
    expect(board(450).leaving).toEqual([]);
  });

  test('has the calls and surfaces of its time', () => {
    expect([at(29).calls.length, at(30).calls.length]).toEqual([0, 1]);
    const shown = (time) => uiByScope(at(time).ui)[0]?.state.cards[0].payload.text;
    expect([shown(19), shown(20), shown(250)]).toEqual([undefined, 'first', 'second']);
  });

  test('steps through transitions that share a millisecond', () => {
    const recording = fold(story);
    const valueAt = (cursor) => momentOf(recording, cursor).state.actors.x.snapshot.value;
    const staging = neighbour(recording, cursorAt(150), -1);
    const planning = neighbour(recording, staging, -1);
    expect([valueAt(planning), valueAt(staging)]).toEqual(['planning', 'staging']);
    expect(neighbour(recording, planning, 1)).toBe(staging);
    expect(neighbour(recording, planning, -1)).toBeUndefined();
  });

  test('of a cutover is after the steps that it happened in', () => {
    const recording = fold(story);
    const { actors } = momentOf(
      recording,
      endOfStep(recording, timelineOf(recording.frames).marks[0], 'reload'),
    ).state;
    expect([actors.x.snapshot.value, actors.y.snapshot.value]).toEqual(['idle', 'ready']);
  });
});

describe('a recording', () => {
  test('is the same however its records are batched', () => {
    const records = numbered(story);
    const property = fc.property(fc.nat(records.length), (cut) => {
      const first = append(emptyRecording, records.slice(0, cut));
      const copy = structuredClone(first);
      expect(append(first, records.slice(cut))).toEqual(fold(story));
      expect(first).toEqual(copy);
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test('stays within its bounds, and a flood evicts neither the story nor a quiet surface', () => {
    const flood = Array.from({ length: 12_000 }, (_, n) => [
      call(700 + n),
      card(700 + n, 'b:n', `${n}`, 'bob'),
    ]);
    const recording = fold([...story, ...flood.flat()], liveLimits);
    expect(recording.calls).toHaveLength(liveLimits.calls);
    expect(recording.ui.length).toBeLessThanOrEqual(liveLimits.ui);
    expect(recording.frames).toEqual(fold(story).frames);
    expect(uiByScope(recording.ui).map(({ scope, state }) => [scope, state.cards[0].payload.text])).toEqual([
      [undefined, 'second'],
      ['bob', '11999'],
    ]);
  });

  test('keeps fewer calls when their payloads are large', () => {
    const before = 'x'.repeat(100_000);
    const calls = Array.from({ length: 200 }, (_, n) => ({
      ...call(n),
      call: { input: before },
    }));
    const kept = fold(calls, liveLimits).calls;
    expect([kept.length, kept.at(-1).at]).toEqual([159, 199]);
  });

  test('that has lost its beginning is still saved with the right state', () => {
    const short = fold(story, { ...liveLimits, frames: 4 });
    const reopened = append(emptyRecording, toRecords(short));
    expect(reopened.frames.at(-1).state).toEqual(fold(story).frames.at(-1).state);
    expect(timelineOf(reopened.frames).lanes.map(({ key }) => key)).toEqual(['a@1', 'a@3', 'b@2']);
  });

  test('counts tallied calls in the rate', () => {
    const tally = {
      type: 'tally',
      at: 1900,
      tallies: [{ type: 'call', count: 998, failed: 1 }],
    };
    const { traffic } = fold([call(1000), call(1500), tally, call(2000)]);
    expect([1999, 2500, 3000, 4000].map((time) => rateAt(traffic, time))).toEqual([0, 1000, 1, 0]);
    expect(talliedUntil(traffic, 3000, 'call')).toBe(998);
  });
});

describe('the timeline', () => {
  test('has a lane for each sidecar, and marks cutovers and rollbacks', () => {
    const { lanes, marks } = timelineOf(fold(story).frames);
    expect(lanes[0].spans.map((it) => [phaseOf(it.sidecar, it.isSuperseded), it.at, it.until])).toEqual([
      ['ready', 10, 200],
      ['superseded', 200, 300],
      ['draining', 300, 400],
      ['stopped', 400, 400],
    ]);
    expect(marks.map((it) => [it.event.report.status, it.tookMs])).toEqual([
      ['committed', 100],
      ['rolled-back', undefined],
    ]);
  });

  test('puts the extensions that had trouble first, and then those that were replaced', () => {
    const ready = ['a10@1', 'a9@2', 'replaced@3', 'z@4', 'replaced@5'].map((key) => sidecar(1, key, 'ready'));
    const { frames } = fold([
      ...ready,
      sidecar(2, 'z@4', 'restarting', 'degraded'),
      sidecar(3, 'z@4', 'ready'),
    ]);
    expect(timelineOf(frames).lanes.map(({ key }) => key)).toEqual([
      'z@4',
      'replaced@3',
      'replaced@5',
      'a9@2',
      'a10@1',
    ]);
  });

  test('keeps crowded marks near their time, and a rollback among them in view', () => {
    const reloads = Array.from({ length: 200 }, (_, n) =>
      finished(2 * n, n === 77 ? 'rolled-back' : 'committed', n),
    );
    const placed = placeMarks(timelineOf(fold(reloads).frames).marks, ({ at }) => at);
    expect(placed.map(({ mark }) => mark.event.report.generation)).toEqual(expect.arrayContaining([77, 199]));
    for (const [index, { mark, left }] of placed.entries()) {
      expect(mark.at - left).toBeLessThanOrEqual(48);
      expect(left - (placed[index - 1]?.left ?? -Infinity)).toBeGreaterThanOrEqual(24);
    }
  });

  test('has its ticks at round times, and fewer where it is narrow', () => {
    const range = { from: 900, to: 11_400 };
    expect(ticksOf(range, 560).times).toEqual([2000, 4000, 6000, 8000, 10_000]);
    expect(ticksOf(range, 200).times).toEqual([5000]);
    expect(ticksOf(range, 0).times).toEqual([]);
    expect(ticksOf({ from: 0, to: 0 }, 0).times).toEqual([]);
    expect(ticksOf({ from: 0, to: 1e15 }, 560).times).toHaveLength(6);
  });

  test('keeps its window until the cursor leaves it', () => {
    const whole = { from: 0, to: 1000 };
    const first = windowAround(whole, 100, 1000);
    expect(first).toEqual({ from: 900, to: 1000 });
    expect(windowAround(whole, 100, 910, first)).toBe(first);
    expect(windowAround(whole, 100, 20, first)).toEqual({ from: 0, to: 100 });
  });
});

test('a diff names each place that changed', () => {
  expect(diff({ a: [1, { b: 2 }], gone: null, same: {} }, { a: [1, { b: '2' }, []], same: {} })).toEqual([
    { path: 'a[1].b', before: '2', after: '"2"' },
    { path: 'a[2]', after: '[]' },
    { path: 'gone', before: 'null' },
  ]);
});

test('a diff looks into JSON within a text, unless only its spelling has changed', () => {
  expect(diff({ args: '{"a":1,"b":2}' }, { args: '{"a":1,"b":3}' })).toEqual([
    { path: 'args.b', before: '2', after: '3' },
  ]);
  expect(diff('[1]', '[ 1 ]')).toEqual([{ path: 'payload', before: '"[1]"', after: '"[ 1 ]"' }]);
});

test('one word in a long text is marked, with a little of what is around it', () => {
  const half = '😀 lorem ipsum '.repeat(140);
  const { before, after } = markWords(`${half}staging ${half}`, `${half}production ${half}`)!;
  expect([before, after].map((side) => side.filter((it) => it.isChanged).map((it) => it.text))).toEqual([
    ['staging'],
    ['production'],
  ]);
  const shown = after.map(({ text }) => text).join('');
  expect(shown).toMatch(/^….{20,40}production.{20,40}…$/u);
  expect(shown).not.toMatch(/\p{Surrogate}/u);
  expect(markWords('a '.repeat(2000), 'b '.repeat(2000))).toBeUndefined();
});

test('the camera fits, follows without leaving the chart, and zooms about a point', () => {
  const [chart, pane] = [
    { width: 1000, height: 2000 },
    { width: 500, height: 500 },
  ];
  expect(fit(chart, pane)).toEqual({ x: 125, y: 0, scale: 0.25 });
  const { x, y, scale } = follow(chart, pane, { x: 0, y: 1950, width: 100, height: 50 });
  expect([x, y + 2000 * scale]).toEqual([0, 500]);
  expect(zoom({ x: 0, y: 0, scale: 1 }, 2, { x: 100, y: 50 })).toEqual({ x: -100, y: -50, scale: 2 });
});

test('the camera shows a chart whole if it nearly fits, and otherwise the state that was left too', () => {
  const pane = { width: 500, height: 500 };
  const active = { x: 400, y: 300, width: 700, height: 80 };
  expect(follow({ width: 600, height: 700 }, pane, active).scale).toBe(500 / 700);

  const beside = follow({ width: 1000, height: 700, asideX: 600 }, pane, active);
  expect(beside.x + 600 * beside.scale).toBeGreaterThan(pane.width);

  const chart = { width: 1200, height: 1700 };
  const leftEdge = (previous?) => {
    const { x, scale } = follow(chart, pane, active, previous);
    return Math.round(-x / scale / 10) * 10;
  };
  expect([leftEdge(), leftEdge({ x: 200, y: 200 }), leftEdge({ x: 200, y: 1500 })]).toEqual([380, 180, 380]);
});

test('a long line is cut to the place that its carets point at', () => {
  const short = ['index.mjs:3', 'let a b', '      ^', 'SyntaxError'];
  expect(aroundCarets(short)).toEqual(short);
  const [source, carets] = aroundCarets([`${'a'.repeat(90)}oops${'z'.repeat(90)}`, `${' '.repeat(90)}^^^^`]);
  expect(source).toMatch(/^…a{24}oopsz{16}…$/);
  expect(carets).toBe(`${' '.repeat(source!.indexOf('oops'))}^^^^`);
});
