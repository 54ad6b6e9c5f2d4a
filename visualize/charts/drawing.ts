import type { Line } from './diagram.js';
import type { Layout, Point } from './layout.js';
import { BOX_PADDING, LINE_HEIGHT, TITLE_HEIGHT } from './metrics.js';

/** An SVG element. The page turns it into DOM nodes, and the export into text. */
export interface Shape {
  readonly tag: string;
  readonly attributes: Readonly<Record<string, string | number>>;
  readonly children: readonly (Shape | string)[];
}

/** The ids of the states and transitions to light up. */
export interface Lit {
  readonly states: readonly string[];
  readonly transitions: readonly string[];
}

const CORNER = 7;

export function draw(layout: Layout, lit: Lit = { states: [], transitions: [] }): Shape {
  // What is lit comes last, so that nothing crosses over it.
  const arrows = layout.arrows
    .map((arrow) => ({ ...arrow, taken: arrow.lines.some((line) => isTaken(line, lit)) }))
    .sort((a, b) => Number(a.taken) - Number(b.taken));
  return shape('g', { class: 'chart' }, [
    ...layout.boxes.map((placed) => frame(placed, lit)),
    ...layout.starts.map(startArrow),
    ...arrows.map(({ points, taken }) => shape('g', { class: classes('arrow', { taken }) }, stroke(points))),
    ...layout.boxes.map((placed) => head(placed, lit)),
    ...arrows.map(({ label, lines, taken }) =>
      shape('g', { class: classes('label', { taken }) }, [
        shape('rect', { ...label, rx: 4 }),
        ...lines.map((line, row) =>
          text(line, { x: label.x + label.width / 2, y: label.y + 13 + row * LINE_HEIGHT }, lit),
        ),
      ]),
    ),
  ]);
}

type PlacedBox = Layout['boxes'][number];

function frame({ box, x, y, width, height }: PlacedBox, lit: Lit): Shape {
  const active = box.type !== 'any' && lit.states.includes(box.id);
  const inner = { x: x + 3, y: y + 3, width: width - 6, height: height - 6, rx: CORNER - 2 };
  return shape('g', { class: classes(`state ${box.type}`, { active }), 'data-state': box.id }, [
    shape('rect', { x, y, width, height, rx: CORNER }),
    ...(box.type === 'final' ? [shape('rect', inner)] : []),
  ]);
}

function head({ box, x, y }: PlacedBox, lit: Lit): Shape {
  const active = box.type !== 'any' && lit.states.includes(box.id);
  return shape('g', { class: classes(`head ${box.type}`, { active }) }, [
    shape('text', { class: 'title', x: x + BOX_PADDING, y: y + 21 }, [box.title]),
    ...box.lines.map((line, row) =>
      text(line, { x: x + BOX_PADDING, y: y + TITLE_HEIGHT + 8 + row * LINE_HEIGHT }, lit),
    ),
  ]);
}

function text(line: Line, at: Point, lit: Lit): Shape {
  const parts = Object.entries({ [line.kind]: line.trigger, guard: line.guard, effect: line.effect });
  return shape(
    'text',
    { ...at, class: classes('line', { taken: isTaken(line, lit) }) },
    parts
      .filter(([, words]) => words)
      .map(([part, words], index) => shape('tspan', { class: part }, [index > 0 ? ` ${words}` : words])),
  );
}

function startArrow(points: readonly Point[]): Shape {
  const dot = points.slice(0, 1).map(({ x, y }) => shape('circle', { cx: x, cy: y - 4, r: 4 }));
  return shape('g', { class: 'arrow' }, [...dot, ...stroke(points)]);
}

/** A line with rounded bends, and its head. */
function stroke(points: readonly Point[]): Shape[] {
  const [before, tip] = points.slice(-2);
  if (!before || !tip) return [];
  const base = toward(tip, before, 7);
  const path = points.map((point, index) => {
    const [previous, next] = [points[index - 1], points[index + 1]];
    if (!previous) return `M${pair(point)}`;
    if (!next) return `L${pair(base)}`;
    const radius = Math.min(6, distance(point, previous) / 2, distance(point, next) / 2);
    return `L${pair(toward(point, previous, radius))}Q${pair(point)} ${pair(toward(point, next, radius))}`;
  });
  const wing = (side: number) => ({
    x: base.x + side * (tip.y - base.y),
    y: base.y - side * (tip.x - base.x),
  });
  return [
    shape('path', { d: path.join('') }),
    shape('polygon', { points: [tip, wing(0.55), wing(-0.55)].map(pair).join(' ') }),
  ];
}

function toward(from: Point, to: Point, length: number): Point {
  const part = length / (distance(from, to) || 1);
  return { x: from.x + (to.x - from.x) * part, y: from.y + (to.y - from.y) * part };
}

const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);
const pair = ({ x, y }: Point) => `${Math.round(x * 10) / 10},${Math.round(y * 10) / 10}`;
export const isTaken = (line: Line, lit: Lit) => line.transitions.some((id) => lit.transitions.includes(id));

function classes(always: string, flags: Record<string, boolean>): string {
  return [always, ...Object.keys(flags).filter((name) => flags[name])].join(' ');
}

function shape(tag: string, attributes: Shape['attributes'], children: Shape['children'] = []): Shape {
  return { tag, attributes, children };
}
