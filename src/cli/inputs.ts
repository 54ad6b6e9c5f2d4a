import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import { messageOf } from '../base/errors.js';
import { isRecord, parseJson as parseExactly } from '../base/json.js';
import { decodeText } from '../base/text.js';
import type { ServiceImplementation } from '../calls/service-handlers.js';
import { usageError } from './command.js';

/** What a host's contract module gives the command line. */
export interface Contract {
  readonly hooks?: HookPoints;
  readonly kinds?: Kinds;
  readonly services?: readonly ServiceImplementation[];
  /** A payload for each hook point, for `check`. */
  readonly samples?: Readonly<Record<string, unknown>>;
}

export function parseJson(text: string, what: string): unknown {
  try {
    return parseExactly(text);
  } catch (thrown) {
    if (!(thrown instanceof SyntaxError))
      throw usageError(`${what} is not valid: ${messageOf(thrown)}`, 'Put that number in double quotes.');
    throw usageError(
      `${what} is not JSON: ${messageOf(thrown)}`,
      `Put it in single quotes, with double ones inside, as in '{"text":"hi"}'.`,
    );
  }
}

export function inputText(bytes: Uint8Array, what: string): Promise<string> {
  return decodeText(bytes).catch(() => Promise.reject(notUtf8(what)));
}

/** Node decodes arguments and typed lines itself, and leaves U+FFFD where their bytes were not UTF-8. */
export function checkTyped(text: string, what: string): void {
  if (text.includes('\uFFFD')) throw notUtf8(what, ' If U+FFFD is meant, write \\ufffd in JSON.');
}

function notUtf8(what: string, more = '') {
  return usageError(
    `${what} is not UTF-8: it is in another encoding, such as Windows-1252.`,
    `Convert it to UTF-8, as with \`iconv -f WINDOWS-1252 -t UTF-8\`.${more}`,
  );
}

export function parsePort(text: string | undefined, flag = '--port'): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw usageError(`${flag}: "${text}" is not a port.`, 'Give a number up to 65535, or leave it out.');
}

/** Imports a JavaScript or TypeScript file that the user has named. */
export async function importFile(file: string): Promise<Record<string, unknown>> {
  const path = resolve(file);
  if (!existsSync(path))
    throw usageError(`There is no file ${path}.`, 'Give the path of a JavaScript or TypeScript module.');
  try {
    if (!/\.[cm]?tsx?$/.test(path))
      return (await import(pathToFileURL(path).href)) as Record<string, unknown>;
    const { createJiti } = await import('jiti');
    return await createJiti(import.meta.url, { interopDefault: false }).import(path);
  } catch (thrown) {
    throw usageError(
      `${path} cannot be imported: ${messageOf(thrown)}`,
      'Check that it runs, and that its own imports are installed.',
    );
  }
}

/** The hook points are the export `hooks`, or else the only export that is a set of them. */
export async function loadContract(file: string | undefined): Promise<Contract> {
  if (file === undefined) return {};
  const module = await importFile(file);
  const isPoint = (value: unknown) => isRecord(value) && 'payload' in value && 'decisions' in value;
  const sets = new Set(
    Object.values(module).filter(
      (value) => isRecord(value) && Object.values(value).length > 0 && Object.values(value).every(isPoint),
    ),
  );
  const hooks = module.hooks ?? (sets.size === 1 ? [...sets][0] : undefined);
  if (hooks === undefined && module.services === undefined && module.kinds === undefined) {
    throw usageError(
      `${file} exports ${sets.size === 0 ? 'no' : 'several sets of'} hook points.`,
      'Export the one to use as `hooks`.',
    );
  }
  return { hooks, kinds: module.kinds, services: module.services, samples: module.samples } as Contract;
}
