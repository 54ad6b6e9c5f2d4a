import { readFileSync } from 'node:fs';
import ELK from 'elkjs/lib/elk.bundled.js';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { and, createActor, createMachine, fromPromise, not, setup } from 'xstate';
import * as machines from '../../src/entries/machines.js';
import {
  activeStateIds,
  describeMachine,
  flattenStates,
  transitionId,
} from '../../visualize/charts/definition.js';
import { lineText, toDiagram } from '../../visualize/charts/diagram.js';
import { toMermaid, toSvg } from '../../visualize/charts/export.js';
import { layOut } from '../../visualize/charts/layout.js';

const { reloadMachine, sidecarMachine } = machines;

const player = setup({
  actors: { fetchTrack: fromPromise(() => new Promise(() => {})) },
  guards: { paid: () => true, abroad: () => false },
  actions: { count: () => {} },
}).createMachine({
  id: 'player',
  type: 'parallel',
  states: {
    track: {
      initial: 'idle',
      states: {
        idle: { on: { play: [{ guard: 'abroad', target: 'over' }, { target: 'checking' }] } },
        checking: { always: { guard: and(['paid', not('abroad')]), target: 'loading' } },
        loading: {
          invoke: { src: 'fetchTrack', onDone: 'over', onError: 'idle' },
          after: { 500: 'idle' },
          on: { cancel: 'idle', tick: { actions: 'count' } },
        },
        over: { type: 'final' },
      },
    },
    volume: { initial: 'loud', states: { loud: { on: { play: 'mute' } }, mute: {} } },
  },
});

const diagramOf = (machine) => toDiagram(describeMachine(machine));
const words = (machine, from, to) =>
  diagramOf(machine)
    .arrows.find((arrow) => arrow.from === from && arrow.to === to)
    ?.lines.map(lineText);

describe('a definition', () => {
  test('is plain JSON, the same for every copy of a machine', () => {
    const definition = describeMachine(sidecarMachine);
    expect(JSON.parse(JSON.stringify(definition))).toStrictEqual(definition);
    expect(describeMachine(sidecarMachine.provide({ delays: { backoff: 9 } }))).toEqual(definition);
    expect(new Set(definition.transitions.map(({ id }) => id)).size).toBe(definition.transitions.length);
  });

  test('names the transitions that a running machine takes, and the states that it is in', () => {
    const { root, transitions } = describeMachine(player);
    const taken: string[] = [];
    const actor = createActor(player, {
      inspect: (it) => it.type === '@xstate.microstep' && taken.push(...it._transitions.map(transitionId)),
    }).start();
    actor.send({ type: 'play' });

    expect(taken.flatMap((id) => transitions.find((it) => it.id === id)?.targets)).toEqual([
      'player.track.checking',
      'player.volume.mute',
      'player.track.loading',
    ]);
    expect(activeStateIds(root, actor.getSnapshot().value)).toEqual([
      'player',
      'player.track',
      'player.track.loading',
      'player.volume',
      'player.volume.mute',
    ]);
    actor.stop();
  });
});

describe('a diagram', () => {
  test('has one arrow between two states, with guards and delays in words', () => {
    expect(words(player, 'player.track.loading', 'player.track.idle')).toEqual([
      'cancel',
      'fetchTrack error',
      'after 500 ms',
    ]);
    expect(words(player, 'player.track.idle', 'player.track.checking')).toEqual(['play [else]']);
    expect(words(player, 'player.track.checking', 'player.track.loading')).toEqual([
      '[and(paid, not(abroad))]',
    ]);
  });

  test('lists invocations and targetless transitions inside their state', () => {
    const loading = diagramOf(player).root.children[0].children[2];
    expect(loading.lines.map(lineText)).toEqual(['invoke fetchTrack', 'tick / count']);
  });
});

describe('a layout', () => {
  const overlap = (a, b) =>
    a.x + 1 < b.x + b.width &&
    b.x + 1 < a.x + a.width &&
    a.y + 1 < b.y + b.height &&
    b.y + 1 < a.y + a.height;
  const touches = ({ x, y }, box) => overlap({ x: x - 4, y: y - 4, width: 8, height: 8 }, box);

  async function faultsOf(machine) {
    const definition = describeMachine(machine);
    const { boxes, arrows } = await layOut(toDiagram(definition), new ELK());
    const placed = (id) => boxes.find(({ box }) => box.id === id);
    const shown = [...boxes.map(({ box }) => box), ...arrows].flatMap(({ lines }) => lines);
    const solids = [...boxes.filter(({ box }) => box.children.length === 0), ...arrows.map((it) => it.label)];
    return {
      missing: [
        ...flattenStates(definition.root).filter(({ id }, index) => index > 0 && !placed(id)),
        ...definition.transitions.filter(({ id }) => !shown.some((line) => line.transitions.includes(id))),
      ],
      overlapping: solids.filter((a) => solids.some((b) => a !== b && overlap(a, b))),
      loose: arrows.filter(
        ({ from, to, points }) => !touches(points[0], placed(from)) || !touches(points.at(-1), placed(to)),
      ),
    };
  }
  const none = { missing: [], overlapping: [], loose: [] };

  test.for([sidecarMachine, reloadMachine, player, createMachine({ id: 'bare' })])(
    'of $id shows everything, with nothing overlapping',
    async (machine) => expect(await faultsOf(machine)).toEqual(none),
  );

  test('of any machine does too', async () => {
    const place = fc.nat(6);
    const shapes = fc.record({
      parents: fc.array(place, { minLength: 6, maxLength: 6 }),
      parallel: place,
      hops: fc.array(fc.tuple(place, place), { maxLength: 9 }),
    });
    const property = fc.asyncProperty(shapes, async ({ parents, parallel, hops }) => {
      const nodes = Array.from({ length: 7 }, (_, index) => ({ id: `n${index}`, states: {}, on: {} }));
      parents.forEach((choice, index) => {
        const parent = nodes[choice % (index + 1)];
        parent.states[`n${index + 1}`] = nodes[index + 1];
        Object.assign(
          parent,
          parent === nodes[parallel] ? { type: 'parallel' } : { initial: `n${index + 1}` },
        );
      });
      hops.forEach(([from, to], index) => (nodes[from].on[`event${index}`] = `#n${to}`));
      expect(await faultsOf(createMachine(nodes[0]))).toEqual(none);
    });
    await fc.assert(property, { seed: 5, numRuns: 25 });
  });
});

describe('an export', () => {
  test('keeps names as text', async () => {
    const name = '<script>"&\n}';
    const machine = createMachine({ initial: name, states: { [name]: { on: { [name]: 'b' } }, b: {} } });
    expect(await toSvg(machine)).toContain('>&#60;script&#62;&#34;&#38; }<');
    expect(toMermaid(machine)).toContain('s0 --> s1 : #60;script#62;#34;#38;#10;#125;\n');
  });

  test('to Mermaid does not let an event pass for a statement', () => {
    const machine = createMachine({ initial: 'a', states: { a: { on: { 'direction LR': 'b' } }, b: {} } });
    expect(toMermaid(machine)).toContain('s0 --> s1 : direction#32;LR');
  });

  test('to Mermaid divides parallel regions, and marks initial and final states', () => {
    const lines = toMermaid(player).split('\n');
    expect(lines.map((line) => line.trim())).toEqual(
      expect.arrayContaining(['state "track" as s1 {', '--', '[*] --> s2', 's5 --> [*]']),
    );
  });

  test.for(Object.values(machines))('of $id is what the docs show', async (machine) => {
    const saved = (type) =>
      readFileSync(new URL(`../../docs/charts/${machine.id}.${type}`, import.meta.url), 'utf8');
    expect(saved('mmd'), 'run `npm run charts`').toBe(toMermaid(machine));
    expect(saved('svg'), 'run `npm run charts`').toBe(await toSvg(machine));
  });
});
