import type { ElkExtendedEdge, ElkNode, ElkShape } from 'elkjs/lib/elk-api.js';
import type { Arrow, Box, Diagram } from './diagram.js';
import { headSize, labelSize } from './metrics.js';

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Rect extends Point {
  readonly width: number;
  readonly height: number;
}

/** A diagram with a place for everything, in whole pixels from its top left corner. */
export interface Layout {
  readonly name: string;
  readonly width: number;
  readonly height: number;
  /** Where the states that are reached only from "any state" begin. Without such states, the width. */
  readonly asideX: number;
  /** Parents before their children. */
  readonly boxes: readonly (Rect & { readonly box: Box })[];
  readonly arrows: readonly (Arrow & { readonly points: readonly Point[]; readonly label: Rect })[];
  /** The arrows that point at initial states. */
  readonly starts: readonly (readonly Point[])[];
}

/** ELK, which the caller loads: it is large, and the page runs it in a worker. */
export interface LayoutEngine {
  layout(graph: ElkNode): Promise<ElkNode>;
}

const INSET = 12;
const DOT = 8;

/** ELK reads these from each parent, not from the root alone. */
const levelOptions = {
  'elk.spacing.nodeNode': '18',
  'elk.spacing.edgeNode': '12',
  'elk.spacing.edgeEdge': '9',
  'elk.spacing.edgeLabel': '0',
  'elk.layered.spacing.nodeNodeBetweenLayers': '13',
  'elk.layered.spacing.edgeNodeBetweenLayers': '13',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '7',
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
  'elk.layered.cycleBreaking.strategy': 'DEPTH_FIRST',
  // A state grows as wide as its arrows need, so that they run straight, and each label stays near its source.
  'elk.layered.nodePlacement.networkSimplex.nodeFlexibility.default': 'NODE_SIZE',
  'elk.layered.edgeLabels.centerLabelPlacementStrategy': 'TAIL_LAYER',
  'elk.spacing.portsSurrounding': '[top=14,left=14,bottom=14,right=14]',
};

const rootOptions = {
  'elk.algorithm': 'layered',
  'elk.direction': 'DOWN',
  'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
  'elk.json.shapeCoords': 'ROOT',
  'elk.json.edgeCoords': 'ROOT',
  'elk.padding': '[top=16,left=16,bottom=16,right=16]',

  ...levelOptions,
};

export async function layOut(diagram: Diagram, engine: LayoutEngine): Promise<Layout> {
  const { root, anyState } = diagram;
  const tops = anyState ? [...root.children, anyState] : root.children;
  const boxes = tops.flatMap(withDescendants);
  const parents = [root, ...boxes].filter((box) => box.initial !== undefined);
  const aside = reachedOnlyFromAnyState(diagram);
  const main = [...startNode(root), ...tops.filter((box) => !aside.includes(box)).map(toNode)];

  const graph = await engine.layout({
    id: 'chart',
    layoutOptions: rootOptions,
    children:
      aside.length > 1
        ? [column('main', main), column('aside', aside.map(toNode))]
        : [...main, ...aside.map(toNode)],
    edges: [
      ...parents.map(({ id, initial }) => edge(`start ${id}`, `dot ${id}`, `state ${initial}`)),
      ...diagram.arrows.map(({ from, to, lines }, index) => ({
        ...edge(`arrow ${index}`, `state ${from}`, `state ${to}`),
        labels: [{ text: 'label', ...labelSize(lines), layoutOptions: { 'elk.edgeLabels.inline': 'true' } }],
      })),
    ],
  });

  const nodes = new Map(allNodes(graph).map((node) => [node.id, node]));
  const edges = new Map(graph.edges?.map((placed) => [placed.id, placed]));
  const { width, height } = toRect(graph);
  return {
    name: diagram.name,
    width,
    height,
    asideX: nodes.has('aside') ? toRect(nodes.get('aside')).x : width,
    boxes: boxes.map((box) => ({ box, ...toRect(nodes.get(`state ${box.id}`)) })),
    arrows: diagram.arrows.map((arrow, index) => {
      const placed = edges.get(`arrow ${index}`);
      return { ...arrow, points: pointsOf(placed), label: toRect(placed?.labels?.[0]) };
    }),
    starts: parents.map(({ id }) => pointsOf(edges.get(`start ${id}`))),
  };
}

/** The "any state" box with all that is joined to it, unless that takes in the initial state. */
function reachedOnlyFromAnyState({ root, anyState, arrows }: Diagram): Box[] {
  if (!anyState || root.initial === undefined) return [];
  const topOf = new Map(
    [anyState, ...root.children].flatMap((top) => withDescendants(top).map(({ id }) => [id, top] as const)),
  );
  const joined = new Set([anyState]);
  for (const box of joined) {
    for (const { from, to } of arrows) {
      const ends = [from, to].flatMap((id) => topOf.get(id) ?? []);
      if (ends.includes(box)) for (const end of ends) joined.add(end);
    }
  }
  return [...joined].some(({ id }) => id === root.initial) ? [] : [...joined];
}

/** An unseen frame. What is in it has rows of its own, which a tall neighbour does not stretch. */
function column(id: string, children: ElkNode[]): ElkNode {
  const options = { 'elk.padding': '[top=0,left=0,bottom=0,right=0]', 'elk.alignment': 'TOP' };
  return { id, children, layoutOptions: { ...levelOptions, ...options } };
}

function toNode(box: Box): ElkNode {
  const id = `state ${box.id}`;
  const head = headSize(box);
  if (box.children.length === 0) return { id, ...head };
  return {
    id,
    children: [...startNode(box), ...box.children.map(toNode)],
    layoutOptions: {
      ...levelOptions,
      'elk.padding': `[top=${head.height},left=${INSET},bottom=${INSET},right=${INSET}]`,
      'elk.nodeSize.constraints': 'MINIMUM_SIZE',
      // In a nested downward layout, ELK applies this size turned on its side.
      'elk.nodeSize.minimum': `(${head.height},${head.width})`,
    },
  };
}

const startNode = ({ id, initial }: Box): ElkNode[] =>
  initial === undefined ? [] : [{ id: `dot ${id}`, width: DOT, height: DOT }];
const edge = (id: string, from: string, to: string) => ({ id, sources: [from], targets: [to] });
const withDescendants = (box: Box): Box[] => [box, ...box.children.flatMap(withDescendants)];
const allNodes = (node: ElkNode): ElkNode[] => [node, ...(node.children ?? []).flatMap(allNodes)];

function toRect({ x = 0, y = 0, width = 0, height = 0 }: ElkShape = {}): Rect {
  return { x: Math.round(x), y: Math.round(y), width: Math.round(width), height: Math.round(height) };
}

function pointsOf(placed: ElkExtendedEdge | undefined): Point[] {
  return (placed?.sections ?? [])
    .flatMap(({ startPoint, bendPoints = [], endPoint }) => [startPoint, ...bendPoints, endPoint])
    .map(({ x, y }) => ({ x: Math.round(x), y: Math.round(y) }));
}
