import { hash } from 'node:crypto';
import type { Sidecar } from '../actors/sidecar.js';
import { callbackService } from '../contract/callback-service.js';
import type { Generation } from '../generations/generation.js';
import { keepLatest } from '../protocol/collections.js';
import { PillionError, toPillionError } from '../protocol/errors.js';
import { suggest } from '../protocol/suggest.js';
import { validate } from '../protocol/validate.js';
import { implementService, type ServiceImplementation } from '../services/service-handlers.js';
import { callsFrom } from './pin.js';
import type { Runtime } from './runtime.js';

/** For each callback of each contribution. */
const REMEMBERED_ANSWERS = 4_096;

/** Serves the callbacks of every kind, to those contributions alone that are in force. */
export function implementCallbacks(runtime: Runtime): ServiceImplementation {
  const memories = new Map<string, Answers>();

  return implementService(callbackService, {
    async callBack({ kind, id, callback: name, input }, context) {
      const { sidecar, extension } = context;
      const { hosted } = runtime.activeGeneration().contributions(kind);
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
      const checked = await validate(callback.input, input, 'input');
      if (checked.problem !== undefined) {
        throw new PillionError('INVALID_PARAMS', {
          extension,
          message: `"${extension}" passed an invalid input to ${what}: ${sidecar.clean(checked.problem)}`,
          hint: 'Correct that field. The host has not taken it.',
        });
      }

      // From this check to the answer's start nothing is awaited, so no cutover comes between them.
      const generations = callback.outlastsCutover ? runtime.holds.live.keys() : [];
      const contribution = findOwn([runtime.activeGeneration(), ...generations], kind, id, sidecar);
      if (!contribution) {
        throw new PillionError('FENCED', {
          extension,
          message: `"${extension}" may not call ${what}, which is not in force.`,
          hint: 'A reload has replaced it, or it has lost a conflict. The host has not taken the call.',
        });
      }
      const answer = async () => {
        const { scope } = context;
        // Only a callback that is part of a call stays on that call's generation.
        const host = callback.outlastsCutover
          ? context.host
          : callsFrom(runtime, { scope, depth: 0, generation: () => undefined });
        try {
          return await callback.answer(checked.value, {
            contribution,
            options: hosted.options,
            scope,
            host,
          });
        } catch (thrown) {
          throw toPillionError(thrown, 'SERVICE_FAILED', {
            extension,
            doing: `The host failed at ${what}`,
            hint: `The fault is in the host's contributions.${kind} option.`,
          });
        }
      };

      const key = callback.keyOf?.(checked.value);
      if (key === undefined) return { value: await answer() };
      const address = JSON.stringify([kind, id, name]);
      const answers = memories.get(address) ?? new Answers();
      memories.set(address, answers);
      return { value: await answers.once(key, answer) };
    },
  });
}

function findOwn(generations: readonly Generation[], kind: string, id: string, sidecar: Sidecar) {
  return generations
    .flatMap((generation) => generation.contributions(kind).entries)
    .find((entry) => entry.sidecar === sidecar && entry.listed.id === id)?.listed;
}

/** The latest answers, given or under way. They outlast the process that asked, whose successor may ask again. */
class Answers {
  readonly #byDigest = new Map<string, Promise<unknown>>();

  once(key: string, answer: () => Promise<unknown>): Promise<unknown> {
    const digest = hash('sha256', key, 'base64');
    const known = this.#byDigest.get(digest);
    if (known) return known;
    const answering = answer();
    this.#byDigest.set(digest, answering);
    answering.catch(() => this.#byDigest.delete(digest));
    keepLatest(this.#byDigest, REMEMBERED_ANSWERS);
    return answering;
  }
}
