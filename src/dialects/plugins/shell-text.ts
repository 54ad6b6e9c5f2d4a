/**
 * Replaces each match of `pattern` in a shell command by words that are quoted already. Any quotes that are open
 * there are closed before them and opened again after. `wordsOf` gives nothing to leave a match as it is.
 */
export function substitute(
  command: string,
  pattern: RegExp,
  wordsOf: (match: string, quote: string) => string | undefined,
): string {
  let quote = '';
  /** The quotes around each open parenthesis. */
  const outer: string[] = [];
  const tokens = new RegExp(`(${pattern.source})|\\\\[\\\\"$()]|\\\\?'|\\$\\(|["()]`, 'g');
  return command.replace(tokens, (token, match?: string) => {
    if (match !== undefined) {
      const words = wordsOf(match, quote);
      return words === undefined ? token : quote + words + quote;
    }
    if (quote === "'") quote = token.endsWith("'") ? '' : quote;
    else if (token === '"') quote = quote ? '' : token;
    else if (token === "'") quote ||= token;
    else if (token === '$(' || (token === '(' && !quote)) {
      outer.push(quote);
      quote = '';
    } else if (token === ')' && !quote) quote = outer.pop() ?? '';
    return token;
  });
}
