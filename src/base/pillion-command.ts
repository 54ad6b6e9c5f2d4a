import { terminalQuote } from './shell-word.js';

/**
 * A `pillion` command for a person to paste. A local install is not on PATH, so it goes by `npx`; and where this process
 * was started by the command's file, as an MCP client does, there may be no install at all.
 */
export function pillionCommand(...args: string[]): string {
  const script = process.argv[1] ?? '';
  const start = /[\\/]dist[\\/]entries[\\/]cli\.js$/.test(script) ? ['node', script] : ['npx', 'pillion'];
  return [...start, ...args].map((word) => terminalQuote(word)).join(' ');
}
