import type { UiOptions } from '../features/ui/api.js';
import type { FormField } from '../contract/schemas/ui.js';
import { Semaphore } from '../base/semaphore.js';
import { prompt, tell } from './terminal.js';

type ReadLine = (question: string, signal: AbortSignal, isSecret?: boolean) => Promise<string>;

const ATTEMPTS = 3;

/** Puts extensions' questions to the person at the terminal, one at a time. An empty line cancels, as does having no terminal. */
export function terminalUi(readLine: ReadLine = prompt): UiOptions {
  const queue = new Semaphore();
  return {
    ask({ extension, title, message, fields }, { signal }) {
      const ask = async () => {
        if (signal.aborted) return undefined;
        tell(['bold', `${extension} asks`], `: ${[title, message].filter(Boolean).join(' ')}`);
        if (!process.stdin.isTTY) {
          tell(['dim', '  Cancelled: there is no terminal to answer from.']);
          return undefined;
        }
        const values: [string, unknown][] = [];
        for (const field of fields) {
          const value = await askField(
            field,
            field.label === message ? '' : (field.label ?? field.key),
            readLine,
            signal,
          );
          if (value === undefined) return undefined;
          values.push([field.key, value]);
        }
        return Object.fromEntries(values);
      };
      return queue.run(ask);
    },
  };
}

async function askField(
  { kind, options = [], secret }: FormField,
  label: string,
  readLine: ReadLine,
  signal: AbortSignal,
) {
  options.forEach((option, index) => tell(`  ${index + 1}. ${option}`));
  const form = { confirm: '[y/n]', input: '>', select: '[number]', multiselect: '[numbers]' }[kind];
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const line = (await readLine(`  ${`${label} ${form}`.trim()} `, signal, secret)).trim();
    if (line === '') return undefined;
    if (kind === 'input') return line;
    if (kind === 'confirm' && /^(?:y|yes|no?)$/i.test(line)) return /^y/i.test(line);
    const chosen = line.split(/[\s,]+/).map((number) => options[Number(number) - 1]);
    if (chosen.includes(undefined)) continue;
    if (kind === 'multiselect') return [...new Set(chosen)];
    if (chosen.length === 1) return chosen[0];
  }
  return undefined;
}
