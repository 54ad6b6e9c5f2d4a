import { CallbackAnswers, callbackLimits } from './callback-answers.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { callbackService } from '../contract/callback-service.js';
import type { Callback, Contribution } from '../contract/kind.js';
import { keepLatest } from '../base/collections.js';
import { PillionError, toPillionError, type ErrorJson } from '../base/errors.js';
import { formatBytes } from '../base/limits.js';
import { suggest } from '../base/suggest.js';
import { validate } from '../base/validate.js';
import { implementService, type ServiceContext, type ServiceImplementation } from './service-handlers.js';
import { callsFrom } from './calls.js';
import type { CallContext } from './context.js';

/** Serves the callbacks of every kind, to those contributions alone that are in force or have yet to stop. */
export function implementCallbacks(calls: CallContext): ServiceImplementation {
  const answersByCallback = new Map<string, CallbackAnswers>();
  /** The answers to what each sidecar has handed over, by ticket, until it asks for them. */
  const handedOver = new WeakMap<Sidecar, Map<number, Promise<unknown>>>();
  let nextTicket = 0;

  const implementation = implementService(callbackService, {
    async callBack({ input, handOver, ticket, ...address }, context) {
      const { sidecar, extension } = context;
      const tickets = handedOver.get(sidecar) ?? handedOver.set(sidecar, new Map()).get(sidecar)!;
      if (ticket !== undefined) {
        if (!tickets.has(ticket)) throw unknownTicket(extension, ticket);
        return { value: await tickets.get(ticket)!.finally(() => tickets.delete(ticket)) };
      }

      const key = JSON.stringify([address.kind, address.id, address.callback]);
      const answers = () =>
        answersByCallback.get(key) ?? answersByCallback.set(key, new CallbackAnswers()).get(key)!;
      const take = receiverOf(calls, address, context, answers, handOver !== undefined);
      if (!handOver) return { value: await (await take(input)).answering };

      const refusals: (ErrorJson | null)[] = [];
      const firstTicket = nextTicket;
      nextTicket += handOver.length;
      for (const [index, each] of handOver.entries()) {
        try {
          const { answering } = await take(each);
          // The process may be gone by then.
          answering.catch((error: PillionError) => calls.events.warn(error));
          keepLatest(tickets.set(firstTicket + index, answering), callbackLimits.waiting);
          refusals.push(null);
        } catch (error) {
          if (!(error instanceof PillionError)) throw error;
          refusals.push(error.toJSON());
        }
      }
      return { value: refusals, firstTicket };
    },
  });
  const isFinishing = (sidecar: Sidecar) =>
    calls.lifecycles.runningIn(sidecar).length > 0 || !!handedOver.get(sidecar)?.size;
  return { ...implementation, isFinishing };
}

/** Gives the function that takes one input. That resolves once the input has its place, and rejects to refuse it. */
function receiverOf(
  calls: CallContext,
  { kind, id, callback: name }: { kind: string; id: string; callback: string },
  context: ServiceContext,
  answers: () => CallbackAnswers,
  isHandedOver: boolean,
): (input: unknown) => Promise<{ readonly answering: Promise<unknown> }> {
  const { sidecar, extension, scope } = context;
  if (calls.isStopped) throw fenced(extension, 'the host, which is stopping');
  const { hosted } = calls.activeGeneration().contributions(kind);
  const { callbacks = {} } = hosted.kind;
  const what = sidecar.clean(`"${name}" of the ${hosted.noun} "${id}"`);
  const callback = Object.hasOwn(callbacks, name) ? callbacks[name] : undefined;
  if (!callback) {
    throw new PillionError('UNKNOWN_OPERATION', {
      extension,
      message: `There is no callback ${what}. ${suggest(name, Object.keys(callbacks))}`,
      hint: "Check that the extension uses this host's contract, in the same version.",
    });
  }

  const answer = async (input: unknown, contribution: Contribution) => {
    // Only a callback that is part of a call stays on that call's generation.
    const host = callback.outlastsCutover
      ? context.host
      : callsFrom(calls, { scope, depth: 0, generation: () => undefined });
    const show = (text: string) => sidecar.instance!.output.show(text);
    try {
      return await callback.answer(input, { contribution, options: hosted.options, scope, host, show });
    } catch (thrown) {
      throw toPillionError(thrown, 'SERVICE_FAILED', {
        extension,
        doing: `The host failed at ${what}`,
        hint: `The fault is in the host's contributions.${kind} option.`,
      });
    }
  };

  return async (input) => {
    const checked = await validate(callback.input, input, 'input');
    if (checked.problem !== undefined) {
      throw new PillionError('INVALID_PARAMS', {
        extension,
        message: `"${extension}" passed an invalid input to ${what}: ${sidecar.clean(checked.problem)}`,
        hint: 'Correct that field. The host has not taken it.',
      });
    }
    // From this check until the input has its place nothing is awaited, so no successor gets ahead of it.
    const contribution = findOwn(calls, callback, kind, id, sidecar);
    if (!contribution) throw fenced(extension, `${what}, which is not in force`);
    const begin = () => answer(checked.value, contribution);
    const answering = answers().once(callback.keyOf?.(checked.value), () => {
      if (!callback.inOrder && !isHandedOver) return begin();
      const queued = answers().inTurn(Buffer.byteLength(JSON.stringify(input ?? null)), begin);
      if (queued) return queued;
      throw tooFarAhead(extension, what);
    });
    return { answering };
  };
}

function findOwn(
  calls: CallContext,
  { outlastsCutover }: Callback,
  kind: string,
  id: string,
  sidecar: Sidecar,
): Contribution | undefined {
  const generations = [calls.activeGeneration(), ...(outlastsCutover ? calls.holds.live.keys() : [])];
  return [
    ...generations.flatMap((it) => it.contributions(kind).entries),
    ...calls.lifecycles.runningIn(sidecar),
  ].find((entry) => entry.sidecar === sidecar && entry.kind === kind && entry.listed.id === id)?.listed;
}

function fenced(extension: string, what: string): PillionError {
  return new PillionError('FENCED', {
    extension,
    message: `"${extension}" may not call ${what}.`,
    hint: 'It has been stopped or replaced, or it has lost a conflict. The host has not taken the call.',
  });
}

function unknownTicket(extension: string, ticket: number): PillionError {
  return new PillionError('INVALID_PARAMS', {
    extension,
    message: `"${extension}" has handed over nothing under the ticket ${ticket}.`,
    hint: `Ask once for each ticket. The latest ${callbackLimits.waiting} are kept.`,
  });
}

function tooFarAhead(extension: string, what: string): PillionError {
  const { waiting, waitingBytes } = callbackLimits;
  return new PillionError('LIMIT_EXCEEDED', {
    extension,
    message: `${waiting} inputs, or ${formatBytes(waitingBytes)}, are waiting for ${what}, so the host has not taken this one.`,
    hint: "Look for a handler of the host's that is slow or never returns.",
  });
}
