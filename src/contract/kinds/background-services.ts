import * as z from 'zod/mini';
import { empty } from '../schemas/primitives.js';
import { defineKind } from '../kind.js';
import { description, shownText } from './shown-text.js';

const nothing = z.prefault(empty, {});
const status = z.strictObject({
  state: z.enum(['stopped', 'starting', 'running', 'failed']),
  /** Why its start failed. */
  error: z.optional(shownText),
});
export type ServiceStatus = z.output<typeof status>;

export const services = defineKind({
  noun: 'background service',
  descriptor: z.strictObject({ description }),
  operations: {
    status: { input: nothing, output: status, optional: true },
    start: { input: nothing, output: z.unknown(), timeoutMs: 10_000 },
    stop: { input: nothing, output: z.unknown() },
  },
  defaultOperation: 'status',
  async around({ input, proceed, show }) {
    const told = (await proceed(input)) as ServiceStatus | undefined;
    return told?.error === undefined ? told : { ...told, error: show(told.error) };
  },
  // Nobody addresses a service to make it run, so one extension's "sync" must not switch off another's.
  conflicts: { shared: true },
  lifecycle: { start: 'start', stop: 'stop' },
});
