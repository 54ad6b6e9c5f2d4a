import * as z from 'zod/mini';
import { PillionError } from '../src/base/errors.js';
import { noSuchOption } from '../src/base/option-names.js';

export interface RecordOptions {
  /**
   * Records the input and output of calls, and the events and context of your own actors, redacted. Default: `false`.
   */
  readonly payloads?: boolean;
  /** The size of the recording, from 64 KiB to 128 MiB. The oldest records make way. Default: 32 MiB. */
  readonly maxBytes?: number;
  /** Calls beyond this rate are counted, not recorded one by one. Default: 200. */
  readonly callsPerSecond?: number;
}

export interface ServeOptions {
  /** The port to listen on. Default: any free one. */
  readonly port?: number;
  /** The address to listen on. Default: `127.0.0.1`. The connection is not encrypted, so prefer a tunnel. */
  readonly address?: string;
  /** Further names by which a browser may reach it, besides `localhost` and its address. */
  readonly allowedHosts?: readonly string[];
  /** For a bundled host: where it has put a copy of `dist/inspector-page`. */
  readonly pageFolder?: string;
}

export interface InspectOptions extends RecordOptions, ServeOptions {
  /**
   * Refuses reloads, restarts, UI actions, forms, breakpoints and faults. The trace can still be downloaded. Default:
   * `false`.
   */
  readonly readOnly?: boolean;
}

const between = (least: number, most: number) => {
  const error = `expected a whole number from ${least} to ${most}`;
  return z.optional(z.int({ error }).check(z.minimum(least, { error }), z.maximum(most, { error })));
};
const flag = z.optional(z.boolean({ error: 'expected true or false' }));
const name = z.string({ error: 'expected a string' }).check(z.minLength(1, { error: 'must not be empty' }));

const recording = {
  payloads: flag,
  maxBytes: between(64 * 1024, 128 * 1024 * 1024),
  callsPerSecond: between(0, 100_000),
};
const serving = {
  port: between(0, 65_535),
  address: z.optional(name),
  allowedHosts: z.optional(z.array(name, { error: 'expected a list of names' })),
  pageFolder: z.optional(name),
};
const shapes = {
  record: recording,
  inspectTrace: serving,
  inspect: { ...recording, ...serving, readOnly: flag },
};

/** An unknown option is refused, so that a misspelt `readOnly` cannot leave the commands open. */
export function checkOptions(caller: keyof typeof shapes, given: unknown): void {
  const [issue] = z.strictObject(shapes[caller]).safeParse(given).error?.issues ?? [];
  if (!issue) return;
  const problem =
    issue.code === 'unrecognized_keys'
      ? noSuchOption(issue.keys[0] ?? '', Object.keys(shapes[caller]))
      : `${['options', ...issue.path].join('.')}: ${issue.path.length > 0 ? issue.message : 'expected an object'}.`;
  throw new PillionError('INVALID_OPTIONS', {
    message: `${caller}: ${problem}`,
    hint: `The options are ${Object.keys(shapes[caller]).join(', ')}.`,
  });
}
