import { draw, type Shape } from './drawing.js';
import type { Layout } from './layout.js';
import { chartColours, chartShapes } from './style.js';

/** A file that needs nothing else, and follows its reader's light or dark scheme. */
export function svgDocument(layout: Layout): string {
  const { name, width, height } = layout;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>${escapeXml(name)}</title>
<style>
${chartShapes}
${chartColours('light')}
@media (prefers-color-scheme: dark) {
${chartColours('dark')}
}
</style>
<rect class="chart-paper" width="${width}" height="${height}" rx="8"/>
${serialize(draw(layout), '\n')}
</svg>
`;
}

function serialize({ tag, attributes, children }: Shape, separator = ''): string {
  const named = Object.entries(attributes).map(([name, value]) => ` ${name}="${escapeXml(String(value))}"`);
  if (children.length === 0) return `<${tag}${named.join('')}/>`;
  const inner = children.map((child) => (typeof child === 'string' ? escapeXml(child) : serialize(child)));
  return [`<${tag}${named.join('')}>`, ...inner, `</${tag}>`].join(separator);
}

/** XML has no way to write most control characters. */
function escapeXml(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ').replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
