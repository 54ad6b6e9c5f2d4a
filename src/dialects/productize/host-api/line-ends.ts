const LINE_END = /\r\n?|\n/g;

/** How the first line of `text` ends, if it does. What is added to a file ends its lines in the same way. */
export function lineEndOf(text: string): string | undefined {
  return /\r\n?|\n/.exec(text)?.[0];
}

export function withLineEnds(text: string, lineEnd: string): string {
  return text.replace(LINE_END, lineEnd);
}

/** Each with its line end. */
export function linesOf(text: string): string[] {
  return text.split(/(?<=\n|\r(?!\n))/);
}
