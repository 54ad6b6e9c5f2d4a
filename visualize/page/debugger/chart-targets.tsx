import { useContext, useMemo, useState } from 'preact/hooks';
import { lineText, type Line } from '../../charts/diagram.js';
import type { Layout, Rect } from '../../charts/layout.js';
import { LINE_HEIGHT, TITLE_HEIGHT } from '../../charts/metrics.js';
import {
  breakableCharts,
  extensionOf,
  isPastStop,
  isPerExtension,
  stateName,
  type Place,
} from '../../debugger/types.js';
import type { Machine } from '../model/machines.js';
import { breakpointsAt, DebuggingContext, toggle } from './debugging.js';

interface Target extends Rect {
  readonly place: Place;
  /** Of the state, or of the transitions. */
  readonly ids: readonly string[];
  readonly label: string;
}

interface ChartTargetsProps {
  readonly layout: Layout;
  readonly machine: Machine;
  /** Moves the chart so that this is in view. */
  readonly reveal: (rect: Rect) => void;
}

/** Lies over a chart: a switch for a breakpoint on each state and transition, and the step that a held machine is before. */
export function ChartTargets({ layout, machine: { chart, name }, reveal }: ChartTargetsProps) {
  const debugging = useContext(DebuggingContext);
  const targets = useMemo(() => targetsOf(layout, chart), [layout, chart]);
  const [stop, setStop] = useState(0);
  if (!debugging || !breakableCharts.includes(chart)) return null;

  const extension = isPerExtension(chart) ? extensionOf(name) : undefined;
  const held = debugging.held.find((it) => it.type === 'machine' && it.machine === name);
  const next = held?.type === 'machine' ? [...held.transitions, ...held.enters] : [];
  const whose = extension === undefined ? '' : ` for ${extension}. With Shift, for all extensions`;

  function onKeyDown(event: KeyboardEvent, index: number) {
    const { key, shiftKey, currentTarget } = event;
    const moves = {
      ArrowDown: 1,
      ArrowRight: 1,
      ArrowUp: -1,
      ArrowLeft: -1,
      Home: -index,
      End: targets.length - 1 - index,
    };
    const by = (moves as Record<string, number | undefined>)[key];
    if (by === undefined && key !== 'Enter' && key !== ' ') return;
    event.preventDefault();
    event.stopPropagation();
    if (by === undefined)
      return event.repeat ? undefined : toggle(debugging!, targets[index]!.place, extension, shiftKey);
    ((currentTarget as SVGElement).parentNode?.children[index + by] as SVGElement | undefined)?.focus();
  }

  return (
    <g
      class="targets"
      role="group"
      aria-label="Breakpoints on the chart. Arrow keys move, and Space sets one."
    >
      {targets.map((target, index) => {
        const { x, y, width, height, place, ids, label } = target;
        const isNext = ids.some((id) => next.includes(id));
        return (
          <g
            class={isNext ? 'target next' : 'target'}
            role="checkbox"
            aria-label={label}
            aria-checked={breakpointsAt(debugging, place, extension).length > 0}
            tabindex={index === stop ? 0 : -1}
            onFocus={({ currentTarget }) => {
              setStop(index);
              if (currentTarget.matches(':focus-visible')) reveal(target);
            }}
            onClick={({ shiftKey }) => toggle(debugging, place, extension, shiftKey)}
            onKeyDown={(event) => onKeyDown(event, index)}
          >
            <title>{label + whose}</title>
            <rect x={x} y={y} width={width} height={height} rx={place.type === 'state' ? 7 : 4} />
            <circle
              cx={place.type === 'state' ? x : x - 3}
              cy={y + Math.min(height, TITLE_HEIGHT) / 2}
              r={place.type === 'state' ? 6.5 : 5}
            />
          </g>
        );
      })}
    </g>
  );
}

/** Each state, and then the transitions that leave it or stay in it. */
function targetsOf({ boxes, arrows }: Layout, chart: string): Target[] {
  const ofLines = (lines: readonly Line[], from: string, to: string, top: Omit<Rect, 'height'>) =>
    lines.map((line, row): Target => ({
      ...top,
      y: top.y + row * LINE_HEIGHT,
      height: LINE_HEIGHT,
      place: { type: 'transition', chart, transitions: line.transitions },
      ids: line.transitions,
      label: `Break on ${lineText(line)} in ${from}${to}`,
    }));
  const targets = boxes.flatMap(({ box, x, y, width, height }) => {
    const name = box.type === 'any' ? 'any state' : stateName(box.id);
    const place = { type: 'state', chart, state: box.id } as const;
    // A parent's whole frame would swallow the clicks between its children.
    const state = {
      x,
      y,
      width,
      height: box.children[0] ? TITLE_HEIGHT - 4 : height,
      place,
      ids: [box.id],
      label: `Break before ${name}`,
    };
    return [
      ...(box.type === 'any' ? [] : [state]),
      ...ofLines(box.lines, name, '', { x: x + 6, y: y + TITLE_HEIGHT - 4, width: width - 12 }),
      ...arrows
        .filter(({ from }) => from === box.id)
        .flatMap(({ lines, to, label }) =>
          ofLines(lines, name, `, to ${stateName(to)}`, { ...label, y: label.y + 1 }),
        ),
    ];
  });
  return targets.filter(({ ids }) => ids.length > 0 && !ids.some(isPastStop));
}
