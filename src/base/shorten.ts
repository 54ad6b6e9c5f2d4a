/** How far a cut may move to keep a grapheme whole. Beyond that, it keeps a code point whole. */
const GRAPHEME_REACH = 64;

let graphemes: Intl.Segmenter | undefined;

/** At most the first `length` code units of `text`, and `…` in place of any more. */
export function shorten(text: string, length: number): string {
  return text.length > length ? `${startOf(text, length)}…` : text;
}

/** At most the last `length` code units of `text`, and `…` in place of any more. */
export function shortenStart(text: string, length: number): string {
  return text.length > length ? `…${text.slice(characterAt(text, text.length - length - 1).end)}` : text;
}

/** `shorten` for a caller that shows the cut in its own way. */
export function startOf(text: string, length: number): string {
  return text.length > length ? text.slice(0, characterAt(text, length).start) : text;
}

/** The bounds of the character that the code unit at `index` belongs to. */
function characterAt(text: string, index: number): { start: number; end: number } {
  graphemes ??= new Intl.Segmenter();
  const found = graphemes.segment(text.slice(0, index + 2 * GRAPHEME_REACH)).containing(index);
  if (found && found.segment.length <= GRAPHEME_REACH)
    return { start: found.index, end: found.index + found.segment.length };
  const start = (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index;
  return { start, end: start + ((text.codePointAt(start) ?? 0) > 0xffff ? 2 : 1) };
}
