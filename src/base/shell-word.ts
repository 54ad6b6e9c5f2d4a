/** One word for a POSIX shell, whatever it holds. */
export function shellQuote(word: string): string {
  return /^[\w/.:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** One word of a command that a person is to paste into this system's terminal. */
export function terminalQuote(word: string, platform = process.platform): string {
  if (platform !== 'win32') return shellQuote(word);
  if (/^\w[\w/\\.:-]*$|^[.-][\w/\\.-]*$/.test(word)) return word;
  // Double quotes suit both cmd and PowerShell, but within them each expands something. Only PowerShell has others.
  return /["“”„$`%!]|\\$/.test(word) ? `'${word.replace(/['‘’‚‛]/g, '$&$&')}'` : `"${word}"`;
}

const WORD = /(?:"[^"]*"|'[^']*'|\\ |[^\s"'])+/g;

/** Splits at spaces outside quotes. Other backslashes stay, for the sake of Windows paths. */
export function shellWords(line: string): string[] {
  return (line.match(WORD) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'|\\( )/g, '$1$2$3'));
}
