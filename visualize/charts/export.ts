import type { AnyStateMachine } from 'xstate';
import { describeMachine } from './definition.js';
import { toDiagram } from './diagram.js';
import { layOut, type LayoutEngine } from './layout.js';
import { mermaidText } from './mermaid.js';
import { svgDocument } from './svg.js';

/** Draws any XState 5 machine as an SVG file. The same machine always gives the same text. */
export async function toSvg(machine: AnyStateMachine): Promise<string> {
  // Loaded on first use: it is 1.6 MB of code. Its types describe an ES module, which it is not.
  const elk: { default: unknown } = await import('elkjs/lib/elk.bundled.js');
  const Engine = elk.default as new () => LayoutEngine;
  return svgDocument(await layOut(toDiagram(describeMachine(machine)), new Engine()));
}

/** Writes any XState 5 machine as a Mermaid state diagram. */
export function toMermaid(machine: AnyStateMachine): string {
  return mermaidText(toDiagram(describeMachine(machine)));
}
