/** In the standard alphabet, and padded. Not by a pattern with groups, which overflows the stack on megabytes. */
export function isBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(text);
}
