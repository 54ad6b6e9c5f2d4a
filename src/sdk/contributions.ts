import { isRecord } from '../base/json.js';
import type { Announcement } from '../contract/schemas/contributions.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import { shapes } from './kinds/shapes.js';
import type { Context } from './types.js';

export type OperationHandler = (input: unknown, ctx: Context) => unknown;

/** A contribution in its general form: each function is an operation's handler, and the rest is the descriptor. */
export type Registration = Readonly<Record<string, unknown>>;

/** What an extension contributes, by kind and id. The host, which knows the kinds, checks it. */
export class Contributions {
  readonly announcements: Announcement[] = [];
  readonly #byKind = new Map<string, Map<string, Registration>>();

  /** Takes the contributions among the options of `serve`, or among what `setup` returned. */
  async add(options: object): Promise<void> {
    const { contributes = {}, ...rest } = options as Record<string, Record<string, never> | undefined>;
    for (const [kind, register] of Object.entries(shapes)) {
      for (const [id, definition] of Object.entries(rest[kind] ?? {}))
        this.#register(kind, id, await register(definition, id));
    }
    for (const [kind, registrations] of Object.entries<Record<string, Registration>>(contributes)) {
      for (const [id, registration] of Object.entries(registrations)) this.#register(kind, id, registration);
    }
  }

  handler({ kind, id, operation }: { kind: string; id: string; operation: string }): OperationHandler {
    const registration = this.#byKind.get(kind)?.get(id);
    const handler =
      registration && Object.hasOwn(registration, operation) ? registration[operation] : undefined;
    if (typeof handler === 'function') return (handler as OperationHandler).bind(registration);
    throw WireError.of('unknown_method', `This extension has no "${operation}" for ${kind}["${id}"].`);
  }

  /** Of two with one id, the first keeps its handlers. Both are announced, so that the host reports the second. */
  #register(kind: string, id: string, registration: Registration): void {
    const ofKind = this.#byKind.get(kind) ?? new Map<string, Registration>();
    this.#byKind.set(kind, ofKind);
    if (!ofKind.has(id)) ofKind.set(id, registration);
    const members = Object.entries(registration);
    this.announcements.push({
      kind,
      id,
      descriptor: Object.fromEntries(members.filter(([, member]) => typeof member !== 'function')),
      operations: members.filter(([, member]) => typeof member === 'function').map(([name]) => name),
    });
  }
}

/** Whether the host must ask this extension for its offer. */
export function hasOffer(extension: object): boolean {
  const options = extension as Record<string, unknown>;
  return (
    options.setup !== undefined ||
    ['contributes', ...Object.keys(shapes)].some((key) => isRecord(options[key]))
  );
}
