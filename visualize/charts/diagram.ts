import type { ChartDefinition, ChartState, ChartTransition } from './definition.js';

/** What a chart says, before it has a place: the SVG and the Mermaid text both show this. */
export interface Diagram {
  readonly name: string;
  readonly root: Box;
  /** The root has no frame, so its own transitions are shown on a box beside its states. */
  readonly anyState?: Box;
  readonly arrows: readonly Arrow[];
}

export interface Box {
  readonly id: string;
  readonly title: string;
  readonly type: ChartState['type'] | 'any';
  readonly initial?: string;
  /** What it invokes, and the transitions that stay in it. */
  readonly lines: readonly Line[];
  readonly children: readonly Box[];
}

/** All transitions from one state to another. */
export interface Arrow {
  readonly from: string;
  readonly to: string;
  readonly lines: readonly Line[];
}

export interface Line {
  readonly kind: ChartTransition['kind'] | 'invoke';
  readonly trigger: string;
  /** In brackets, or empty. */
  readonly guard: string;
  /** What a transition that stays in its state does, or empty. */
  readonly effect: string;
  readonly transitions: readonly string[];
}

export const lineText = ({ trigger, guard, effect }: Line) =>
  [trigger, guard, effect].filter(Boolean).join(' ');

export function toDiagram({ id, root, transitions }: ChartDefinition): Diagram {
  const byTrigger = groupBy(transitions, (it) => `${it.source}\n${triggerText(it)}`);
  const linesOf = (merged: readonly ChartTransition[]) =>
    [...groupBy(merged, triggerText)].map(([trigger, some]) =>
      toLine(some, byTrigger.get(`${some[0].source}\n${trigger}`) ?? some),
    );

  const toBox = (state: ChartState): Box => ({
    id: state.id,
    title: state.key,
    type: state.type,
    ...(state.initial !== undefined && { initial: state.initial }),
    lines: [
      ...state.invokes.map(invokeLine),
      ...transitions
        .filter(
          ({ source, targets }) => source === state.id && (targets.length === 0 || targets.includes(source)),
        )
        .flatMap((transition) =>
          linesOf([transition]).map((line) => ({ ...line, effect: effectText(transition) })),
        ),
    ],
    children: state.states.map(toBox),
  });

  const hops = transitions.flatMap((transition) =>
    transition.targets.filter((to) => to !== transition.source).map((to) => ({ transition, to })),
  );
  const arrows = [...groupBy(hops, ({ transition, to }) => `${transition.source}\n${to}`).values()].map(
    (merged) => ({
      from: merged[0].transition.source,
      to: merged[0].to,
      lines: linesOf(merged.map(({ transition }) => transition)),
    }),
  );

  const box = toBox(root);
  const needsAnyState =
    box.lines.length > 0 ||
    box.children.length === 0 ||
    arrows.some(({ from, to }) => from === root.id || to === root.id);
  const title = box.children.length > 0 ? 'in any state' : id;
  return {
    name: id,
    root: box,
    ...(needsAnyState && { anyState: { id: root.id, title, type: 'any', lines: box.lines, children: [] } }),
    arrows,
  };
}

type Some<T> = [T, ...T[]];

/** `merged` share a trigger and a target; `rivals` are all of that state's transitions with that trigger. */
function toLine(merged: Some<ChartTransition>, rivals: readonly ChartTransition[]): Line {
  const [first] = merged;
  const guards = merged.flatMap(({ guard }) => guard ?? []);
  const isFallback = guards.length < merged.length;
  const yields = rivals.some((rival) => rival.guard !== undefined && !merged.includes(rival));
  const guard = isFallback ? (yields ? '[else]' : '') : `[${[...new Set(guards)].join(' or ')}]`;
  return {
    kind: first.kind,
    trigger: first.kind === 'always' && guard ? '' : triggerText(first),
    guard,
    effect: '',
    transitions: merged.map(({ id }) => id),
  };
}

export function triggerText({ kind, trigger }: ChartTransition): string {
  if (kind === 'event') return trigger;
  if (kind === 'after') return `after ${trigger}`;
  return trigger ? `${trigger} ${kind}` : kind;
}

function effectText({ targets, actions: [first, ...rest] }: ChartTransition): string {
  if (targets.length > 0) return '→ itself';
  if (first === undefined) return '/ ignore';
  return rest.length > 0 ? `/ ${first}, …` : `/ ${first}`;
}

function invokeLine(actor: string): Line {
  return { kind: 'invoke', trigger: `invoke ${actor}`, guard: '', effect: '', transitions: [] };
}

function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, Some<T>> {
  const groups = new Map<string, Some<T>>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
