import type { HookPoints } from '../contract/hook-point.js';
import type { Generation } from '../generations/generation.js';
import type { Hold } from '../generations/holds.js';
import { PillionError } from '../base/errors.js';
import type { Features } from '../ports/feature.js';
import { Call } from '../ports/work.js';
import type { CallOptions } from '../contract/calls.js';
import type { HostCalls, Pin } from './api.js';
import { checkCallOptions } from './call-options.js';
import type { CallContext } from './context.js';
import { callsFrom } from './calls.js';

/** Calls that are part of one in flight. */
export function callsWithin(context: CallContext, parent: Call, outer = parent.outer): HostCalls<HookPoints> {
  const { scope, meta, depth, generation, span } = parent;
  const ifLive = () => [...context.holds.live.keys()].find((live) => live === generation);
  return callsFrom(context, { scope, meta, depth: depth + 1, outer, span, generation: ifLive });
}

export function createPin(
  context: CallContext,
  features: Pick<Features, 'extend' | 'onPin'>,
  options?: CallOptions,
): Pin<HookPoints> {
  checkCallOptions('pin', options);
  const { scope, meta } = options ?? {};
  const { holds } = context;
  const controller = new AbortController();
  const call = new Call(scope, meta);
  call.aborted$.subscribe({ error: (error) => controller.abort(error) });
  let hold: Hold | undefined;
  let isReleased = false;

  const pinTo = (generation: Generation) => {
    if (hold) return hold;
    holds.waiting.delete(call);
    hold = { kind: 'pin', generation, call, sidecars: [] };
    return isReleased ? hold : holds.take(hold);
  };
  const release = () => {
    isReleased = true;
    releaseFeatures();
    holds.waiting.delete(call);
    if (hold) holds.release(hold);
  };

  // During a stop-first handover it takes its generation at its first use, so that it can have the successor.
  const active = context.activeGeneration();
  if (holds.vacating.size === 0) pinTo(active);
  else holds.waiting.add(call);

  const assertHeld = () => {
    if (isReleased) throw released();
  };
  const releaseFeatures = features.onPin(scope);
  const generation = () => (assertHeld(), hold?.generation);
  const pin = {
    ...callsFrom(context, { scope, meta, depth: 0, generation, took: pinTo }),
    get generation() {
      return pinTo(holds.active ?? active).generation.number;
    },
    signal: controller.signal,
    release,
    [Symbol.dispose]: release,
  };
  return features.extend<Pin<HookPoints>>(pin, () => (assertHeld(), { scope, signals: [] }));
}

function released(): PillionError {
  return new PillionError('PIN_RELEASED', {
    message: 'This pin has been released.',
    hint: 'Release a pin only when its turn is over, and start reading its streams before then. For new work, take a new pin.',
  });
}
