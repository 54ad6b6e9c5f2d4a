import Elk from 'elkjs/lib/elk-api.js';
import type { ChartDefinition } from '../charts/definition.js';
import { toDiagram } from '../charts/diagram.js';
import { layOut, type Layout, type LayoutEngine } from '../charts/layout.js';

// Its types describe an ES module, which it is not.
const Engine = Elk as unknown as new (options: { workerUrl: string }) => LayoutEngine;

const layouts = new WeakMap<ChartDefinition, Promise<Layout>>();
let engine: LayoutEngine | undefined;

/** Lays a chart out once, in a worker. */
export async function layoutOf(chart: ChartDefinition): Promise<Layout> {
  engine ??= new Engine({ workerUrl: 'elk-worker.min.js' });
  const layout = layouts.get(chart) ?? layOut(toDiagram(chart), engine);
  layouts.set(chart, layout);
  return layout;
}
