const WORD = /(?:"[^"]*"|'[^']*'|\\ |[^\s"'])+/g;

/** Splits at spaces outside quotes. Other backslashes stay, for the sake of Windows paths. */
export function shellWords(line: string): string[] {
  return (line.match(WORD) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'|\\( )/g, '$1$2$3'));
}
