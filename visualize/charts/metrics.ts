import { lineText, type Box, type Line } from './diagram.js';

/** Fonts with Helvetica's widths, which every platform has: a layout made without a browser fits in all. */
export const FONT = 'Helvetica, Arial, "Liberation Sans", Arimo, sans-serif';
export const TITLE_SIZE = 16;
export const LINE_SIZE = 13;
export const LINE_HEIGHT = 16;
export const TITLE_HEIGHT = 32;
export const BOX_PADDING = 11;
const LABEL_PADDING = 3;

const BOLD = 1.1;
const emWidths: readonly [RegExp, number][] = [
  [/[ijl'|]/, 0.23],
  [/[ftI .,:;![\]/]/, 0.28],
  [/[r()*-]/, 0.35],
  [/[cksvxyzJ]/, 0.5],
  [/[mMW@%]/, 0.88],
  [/[wA-Z&]/, 0.72],
  [/[ -~]/, 0.56],
];

function textWidth(text: string, size: number): number {
  let ems = 0;
  for (const character of text) ems += emWidths.find(([some]) => some.test(character))?.[1] ?? 1;
  return ems * size;
}

const widest = (lines: readonly Line[]) =>
  Math.max(0, ...lines.map((line) => textWidth(lineText(line), LINE_SIZE)));

/** The room that a state's title and lines take. */
export function headSize({ title, lines }: Box) {
  return {
    width: Math.ceil(Math.max(textWidth(title, TITLE_SIZE) * BOLD, widest(lines))) + 2 * BOX_PADDING,
    height: TITLE_HEIGHT + (lines.length > 0 ? lines.length * LINE_HEIGHT + 4 : 0),
  };
}

export function labelSize(lines: readonly Line[]) {
  return { width: Math.ceil(widest(lines)) + 2 * LABEL_PADDING, height: lines.length * LINE_HEIGHT + 2 };
}
