import type { Point, Rect } from '../../charts/layout.js';

/** Where the chart's top left corner is in the pane, and its scale. */
export interface Camera extends Point {
  readonly scale: number;
}

export type Size = Pick<Rect, 'width' | 'height'>;

/** Below this scale labels are hard to read. Only to show a chart whole is it worth going a little lower. */
const LEGIBLE = 0.78;
const BARELY_LEGIBLE = 0.68;
const MARGIN = 24;

const clamp = (value: number, low: number, high: number) => Math.min(high, Math.max(low, value));
const scaleToFit = (chart: Size, pane: Size) =>
  Math.min(1.1, pane.width / chart.width, pane.height / chart.height);

export function fit(chart: Size, pane: Size): Camera {
  return centred(chart, pane, scaleToFit(chart, pane), { x: 0, y: 0 });
}

/**
 * As much of the chart as can be read, around the `active` state and with the name of the `previous` one if there is
 * room. What stands aside is left out before the rest is cut.
 */
export function follow(
  whole: Size & { readonly asideX?: number },
  pane: Size,
  active: Rect,
  previous?: Point,
): Camera {
  const { asideX = whole.width } = whole;
  const chart = pane.width / whole.width < LEGIBLE && active.x < asideX ? { ...whole, width: asideX } : whole;
  const scale = scaleToFit(chart, pane) < BARELY_LEGIBLE ? LEGIBLE : scaleToFit(chart, pane);
  const [width, height] = [pane.width / scale, pane.height / scale];
  // A state's name is on its left, and what comes next is mostly below it.
  const isNear =
    previous && active.x - previous.x < width / 2 && Math.abs(active.y - previous.y) < height / 2;
  const left = isNear ? Math.min(active.x, previous.x) : active.x;
  const x = Math.min(active.x + active.width / 2, left + width / 2 - MARGIN);
  const camera = centred(chart, pane, scale, { x, y: active.y + active.height / 2 + height / 6 });
  // With room to spare, no sliver of what was left out may show.
  const hidesAside = chart.width < whole.width && chart.width <= Math.ceil(width);
  return hidesAside ? { ...camera, x: Math.ceil(pane.width - chart.width * scale) + 1 } : camera;
}

/** What is at `anchor` in the pane stays there. */
export function zoom(camera: Camera, factor: number, anchor: Point): Camera {
  const scale = clamp(camera.scale * factor, 0.1, 3);
  const moved = (axis: 'x' | 'y') => anchor[axis] - ((anchor[axis] - camera[axis]) * scale) / camera.scale;
  return { x: moved('x'), y: moved('y'), scale };
}

export const pan = (camera: Camera, x: number, y: number): Camera => ({
  ...camera,
  x: camera.x + x,
  y: camera.y + y,
});

/** Moves no further than it takes to bring `rect` into the pane, or its top left corner if it is too large. */
export function reveal(camera: Camera, pane: Size, rect: Rect): Camera {
  const shift = (start: number, length: number, room: number) =>
    Math.max(MARGIN - start, Math.min(0, room - MARGIN - start - length));
  const { x, y, scale } = camera;
  return pan(
    camera,
    shift(x + rect.x * scale, rect.width * scale, pane.width),
    shift(y + rect.y * scale, rect.height * scale, pane.height),
  );
}

function centred(chart: Size, pane: Size, scale: number, focus: Point): Camera {
  const offset = (length: number, room: number, middle: number) => {
    const spare = room - length * scale;
    const wanted = clamp(room / 2 - middle * scale, spare, 0);
    // Near the chart's beginning it stays there, so that small moves do not shake the picture.
    return Math.round(spare >= 0 ? spare / 2 : wanted > -2 * MARGIN ? 0 : wanted);
  };
  return {
    x: offset(chart.width, pane.width, focus.x),
    y: offset(chart.height, pane.height, focus.y),
    scale,
  };
}
