import { FONT, LINE_SIZE, TITLE_SIZE } from './metrics.js';

const light = {
  paper: '#ffffff',
  group: '#f6f7f9',
  state: '#ffffff',
  border: '#aab2bf',
  arrow: '#8b95a5',
  ink: '#1b2230',
  faint: '#5d6778',
  guard: '#8a5a00',
  delay: '#0b7285',
  lit: '#3b5bdb',
  glow: '#e7ecff',
};

const dark: typeof light = {
  paper: '#14171d',
  group: '#1a1e26',
  state: '#232833',
  border: '#4b5566',
  arrow: '#697487',
  ink: '#e4e8ef',
  faint: '#9aa4b5',
  guard: '#e0b25c',
  delay: '#63c7d6',
  lit: '#8da6ff',
  glow: '#252f55',
};

/** Plain colours, not variables: many programs that show an SVG file know no variables. */
export function chartColours(scheme: 'light' | 'dark'): string {
  const colour = scheme === 'light' ? light : dark;
  return [
    `.chart-paper { fill: ${colour.paper} }`,
    `.chart text { fill: ${colour.ink} }`,
    `.chart .state { fill: ${colour.state}; stroke: ${colour.border} }`,
    `.chart .compound rect, .chart .parallel rect, .chart .any rect { fill: ${colour.group} }`,
    `.chart .state.active rect { stroke: ${colour.lit} }`,
    `.chart .active.atomic rect, .chart .active.final rect { fill: ${colour.glow} }`,
    `.chart .arrow { fill: ${colour.arrow}; stroke: ${colour.arrow} }`,
    `.chart .arrow.taken { fill: ${colour.lit}; stroke: ${colour.lit} }`,
    `.chart .label rect { fill: ${colour.paper} }`,
    `.chart .label.taken rect { fill: ${colour.glow}; stroke: ${colour.lit} }`,
    `.chart .head.compound text, .chart .head.parallel text { stroke: ${colour.group} }`,
    `.chart .guard { fill: ${colour.guard} }`,
    `.chart .after { fill: ${colour.delay} }`,
    `.chart .effect, .chart .invoke, .chart .any .title { fill: ${colour.faint} }`,
    `.chart .active .title, .chart .line.taken tspan { fill: ${colour.lit} }`,
  ].join('\n');
}

export const chartShapes = `.chart { font: ${LINE_SIZE}px ${FONT} }
.chart .title { font-size: ${TITLE_SIZE}px; font-weight: bold }
.chart .head text { paint-order: stroke; stroke-width: 6; stroke-linejoin: round }
.chart .invoke, .chart .any .title { font-style: italic; font-weight: normal }
.chart .state.parallel rect, .chart .state.history rect, .chart .state.any rect { stroke-dasharray: 5 3 }
.chart .state.active rect { stroke-width: 2 }
.chart .arrow path { fill: none; stroke-width: 1.2 }
.chart .arrow.taken path { stroke-width: 2.4 }
.chart .label text { text-anchor: middle }`;
