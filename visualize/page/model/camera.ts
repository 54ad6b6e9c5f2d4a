import type { Point, Rect } from '../../charts/layout.js';

/** Where the chart's top left corner is in the pane, and its scale. */
export interface Camera extends Point {
  readonly scale: number;
}

export type Size = Pick<Rect, 'width' | 'height'>;

/** Below this scale labels are hard to read, and only a wide active state is a reason to go lower. */
const LEGIBLE = 0.78;
const BARELY_LEGIBLE = 0.64;
const MARGIN = 24;

const clamp = (value: number, low: number, high: number) => Math.min(high, Math.max(low, value));
const scaleToFit = (chart: Size, pane: Size) =>
  Math.min(1.1, pane.width / chart.width, pane.height / chart.height);

export function fit(chart: Size, pane: Size): Camera {
  return centred(chart, pane, scaleToFit(chart, pane), { x: 0, y: 0 });
}

/** As much of the chart as can be read, around `focus`. What stands aside is left out before the rest is cut. */
export function follow(whole: Size & { readonly asideX?: number }, pane: Size, focus: Rect): Camera {
  const { asideX = whole.width } = whole;
  const chart = scaleToFit(whole, pane) < LEGIBLE && focus.x < asideX ? { ...whole, width: asideX } : whole;
  const least = clamp(pane.width / (focus.width + 2 * MARGIN), BARELY_LEGIBLE, LEGIBLE);
  const scale = Math.max(least, scaleToFit(chart, pane));
  // A state's name is on its left, and what comes next is mostly below it.
  const x = focus.x + Math.min(focus.width / 2, pane.width / scale / 2 - MARGIN);
  return centred(chart, pane, scale, { x, y: focus.y + focus.height / 2 + pane.height / scale / 6 });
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
