import { h, type ComponentChild } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { draw, isTaken, type Lit, type Shape } from '../../charts/drawing.js';
import type { Layout, Point, Rect } from '../../charts/layout.js';
import { ChartTargets } from '../debugger/chart-targets.js';
import { useSize } from '../hooks.js';
import { fit, follow, pan, reveal, zoom, type Camera } from '../model/camera.js';
import type { Machine } from '../model/machines.js';
import { IconButton } from './parts.js';

const KEY_PAN = 60;
const KEY_ZOOM = 1.25;
/** A pointer that moves less than this is clicking. */
const DRAG_FROM = 4;

/** A chart that follows its active state, until it is dragged or zoomed. */
export function ChartCanvas({ layout, lit, machine }: { layout: Layout; lit: Lit; machine: Machine }) {
  const frame = useRef<HTMLDivElement>(null);
  const pressedAt = useRef<Point | undefined>(undefined);
  const pane = useSize(frame);
  const [mode, setMode] = useState<'follow' | 'fit' | Camera>('follow');
  const drawing = useMemo(() => toNode(draw(layout, lit)), [layout, lit]);

  const cameraOf = (it: typeof mode) =>
    it === 'follow' ? follow(layout, pane, ...focusOf(layout, lit)) : it === 'fit' ? fit(layout, pane) : it;
  const move = (change: (camera: Camera) => Camera) => setMode((before) => change(cameraOf(before)));
  const zoomBy = (factor: number) =>
    move((it) => zoom(it, factor, { x: pane.width / 2, y: pane.height / 2 }));
  const panBy = (x: number, y: number) => move((it) => pan(it, x, y));

  function onKeyDown(event: KeyboardEvent) {
    const action = {
      ArrowLeft: () => panBy(KEY_PAN, 0),
      ArrowRight: () => panBy(-KEY_PAN, 0),
      ArrowUp: () => panBy(0, KEY_PAN),
      ArrowDown: () => panBy(0, -KEY_PAN),
      '+': () => zoomBy(KEY_ZOOM),
      '=': () => zoomBy(KEY_ZOOM),
      '-': () => zoomBy(1 / KEY_ZOOM),
      '0': () => setMode('fit'),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  function onWheel(event: WheelEvent) {
    event.preventDefault();
    const { left, top } = frame.current!.getBoundingClientRect();
    // A pinch on a touchpad arrives as small turns of the wheel with the control key.
    const factor = Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500));
    move((it) => zoom(it, factor, { x: event.clientX - left, y: event.clientY - top }));
  }

  const { x, y, scale } = cameraOf(mode);
  return (
    <div class="canvas" ref={frame}>
      <svg
        role="application"
        aria-label={`State chart of ${layout.name}. Arrow keys pan, plus and minus zoom, and 0 fits.`}
        tabindex={0}
        onKeyDown={onKeyDown}
        onWheel={onWheel}
        onPointerDown={({ clientX, clientY }) => (pressedAt.current = { x: clientX, y: clientY })}
        onPointerMove={({ currentTarget, pointerId, buttons, clientX, clientY, movementX, movementY }) => {
          const from = buttons === 0 ? (pressedAt.current = undefined) : pressedAt.current;
          if (from && Math.hypot(clientX - from.x, clientY - from.y) >= DRAG_FROM)
            currentTarget.setPointerCapture(pointerId);
          if (currentTarget.hasPointerCapture(pointerId)) panBy(movementX, movementY);
        }}
      >
        {pane.width > 0 && (
          <g
            class={typeof mode === 'string' ? 'camera gliding' : 'camera'}
            style={{ transform: `translate(${x}px, ${y}px) scale(${scale})` }}
          >
            {drawing}
            <ChartTargets
              layout={layout}
              machine={machine}
              reveal={(rect) => move((it) => reveal(it, pane, rect))}
            />
          </g>
        )}
      </svg>
      <div class="zoom">
        <button aria-pressed={mode === 'follow'} onClick={() => setMode('follow')}>
          Follow
        </button>
        <button aria-pressed={mode === 'fit'} onClick={() => setMode('fit')}>
          Fit
        </button>
        <IconButton icon="minus" label="Zoom out" onClick={() => zoomBy(1 / KEY_ZOOM)} />
        <IconButton icon="plus" label="Zoom in" onClick={() => zoomBy(KEY_ZOOM)} />
      </div>
    </div>
  );
}

/** The active state, and the one that it was reached from or, if that is not recorded, may have been. */
function focusOf({ boxes, arrows }: Layout, lit: Lit): [Rect, Rect | undefined] {
  const leaf = boxes.find(({ box }) => box.type !== 'any' && !box.children[0] && lit.states.includes(box.id));
  const ways = arrows.filter(({ to }) => lit.states.includes(to));
  const arrow = ways.find(({ lines }) => lines.some((line) => isTaken(line, lit))) ?? ways[0];
  return [leaf ?? { x: 0, y: 0, width: 0, height: 0 }, boxes.find(({ box }) => box.id === arrow?.from)];
}

function toNode(shape: Shape | string): ComponentChild {
  return typeof shape === 'string' ? shape : h(shape.tag, shape.attributes, shape.children.map(toNode));
}
