import * as z from 'zod/mini';
import type { RequestOptions, Sidecar } from '../../actors/sidecar/sidecar.js';
import { admit } from '../../calls/admission.js';
import type { Generation } from '../../generations/generation.js';
import type { Hold } from '../../generations/holds.js';
import type { Peer } from '../../ports/peer.js';
import { abortError, PillionError, reworded } from '../../base/errors.js';
import { abortSignal, checkOptions, json, options as optionsOf } from '../../base/options.js';
import { suggest } from '../../base/suggest.js';
import { Call, type Work } from '../../ports/work.js';
import type { SurfaceEntry, SurfaceRegistry } from './registry.js';
import { secretsOf } from './presentation.js';
import type { CallOptions } from '../../contract/calls.js';
import type { HostUi } from './api.js';
import { abortOn } from '../../calls/call-options.js';
import type { CallContext } from '../../calls/context.js';
import { actionsOf } from './feature.js';

const callOptions = { scope: z.string(), meta: json, signal: abortSignal };
const callOptionsSchema = optionsOf(callOptions);
const actionOptionsSchema = optionsOf({ ...callOptions, args: z.record(z.string(), z.string()) });

/** What a front end sends. An action or a submit is a call like any other: it holds a generation to its end. */
export function createInput(
  context: CallContext,
  registry: SurfaceRegistry,
): Pick<HostUi, 'invoke' | 'submit'> {
  const { holds, settings } = context;
  const submitting = new WeakSet<SurfaceEntry>();
  const requestOf = (what: string): RequestOptions => ({
    what,
    timeoutMs: settings.timeouts.actionMs,
    required: true,
  });

  async function perform<T>(
    { scope, meta, signal }: CallOptions,
    request: RequestOptions,
    take: (call: Call) => Hold | Promise<Hold>,
    send: (peer: Peer, work: Work) => Promise<T>,
  ): Promise<T> {
    if (signal?.aborted) throw abortError(signal);
    const call = new Call(scope, meta);
    const unlisten = abortOn(call, signal);
    let hold: Hold | undefined;
    try {
      hold = await take(call);
      return await (hold.sidecars[0] as Sidecar).ask(request, call, send);
    } catch (error) {
      throw error instanceof PillionError && error.code === 'CALL_TIMEOUT' ? timedOut(error) : error;
    } finally {
      unlisten?.();
      if (hold) holds.release(hold);
    }
  }

  function holdFor(name: string, sidecar: Sidecar, generation: Generation, call: Call): Hold {
    call.generation = generation;
    return holds.take({ kind: 'call', name, generation, call, sidecars: [sidecar] });
  }

  return {
    async invoke(name, options = {}) {
      checkOptions(actionOptionsSchema, options, 'ui.invoke');
      const { action } = findAction(context.activeGeneration(), name);
      const request = requestOf(`the action "${action}"`);
      const routeOf = (generation: Generation) => {
        const { sidecar } = findAction(generation, name);
        return { steps: [{ ...request, sidecar }], sidecars: [sidecar] };
      };
      const take = (call: Call) =>
        admit(holds, routeOf, call, settings.clock, (generation) =>
          holdFor(name, findAction(generation, name).sidecar, generation, call),
        );
      return perform(options, request, take, (peer, work) =>
        peer.ui!.invokeAction(action, options.args, work),
      );
    },

    async submit(key, values, options = {}) {
      checkOptions(callOptionsSchema, options, 'ui.submit');
      context.activeGeneration();
      const entry = registry.find(key, options.scope);
      if (!entry?.form) throw unknownForm(key);
      const { sidecar, instance } = entry.client;
      const { surfaceId } = entry.surface;
      const read = entry.form.read(values, { complete: true });
      if (read.problem !== undefined) throw invalidValues(key, read.problem);
      if (submitting.has(entry)) throw formBusy(key, sidecar.id);

      // Only the process that showed the form knows what it is about: not a successor, nor a restarted one.
      const generation = [...holds.live.keys()].findLast(({ sidecars }) => sidecars.includes(sidecar));
      if (!generation) throw unknownForm(key);
      sidecar.conceal(secretsOf(entry.form.payload, read.value));
      submitting.add(entry);
      const result = await perform(
        options,
        requestOf(`the form "${surfaceId}"`),
        (call) => holdFor(key, sidecar, generation, call),
        (peer, work) =>
          peer === instance.front
            ? peer.ui!.submitForm(surfaceId, read.value, work)
            : Promise.reject(unknownForm(key)),
      ).finally(() => submitting.delete(entry));
      if (result.accepted) registry.remove(entry);
      return result;
    },
  };
}

function findAction({ sidecars }: Generation, name: string) {
  for (const sidecar of sidecars) {
    const found = sidecar.greeting?.actions?.find(({ id }) => `/${sidecar.id}:${id}` === name);
    if (found) return { sidecar, action: found.id };
  }
  const known = actionsOf(sidecars).map((action) => action.name);
  throw new PillionError('UNKNOWN_ACTION', {
    message: `No extension has the action "${name}". ${suggest(String(name), known)}`,
    hint: 'host.ui.actions() lists them, each as /<extension>:<action>.',
  });
}

/** No manifest sets this timeout, so the usual hint would mislead. */
function timedOut(error: PillionError): PillionError {
  return reworded(error, {
    hint: "Return early and show the progress as a status, or raise the host's timeouts.actionMs.",
  });
}

function unknownForm(key: string): PillionError {
  return new PillionError('UNKNOWN_FORM', {
    message: `There is no open form "${key}" in this scope.`,
    hint: 'Pass its key, <extension>:<surfaceId>, and the scope that shows it. A form closes when a submit is accepted or its process ends.',
  });
}

function formBusy(key: string, extension: string): PillionError {
  return new PillionError('FORM_BUSY', {
    extension,
    message: `The form "${key}" is being submitted already.`,
    hint: 'Wait for that submit. The form stays open unless it is accepted.',
  });
}

function invalidValues(key: string, problem: string): PillionError {
  return new PillionError('INVALID_PAYLOAD', {
    message: `The values do not fit the form "${key}": ${problem}`,
    hint: 'Correct that value and submit again. The form is still open.',
  });
}
