import { catalogFor } from '../catalog.js';
import type { Invocation } from '../command.js';
import { commitIfAgreed, tellProgress, type ConsentFlags } from '../consent.js';

export async function run(invocation: Invocation<ConsentFlags & { ref?: string }>): Promise<number> {
  const { args, flags, signal } = invocation;
  const catalog = await catalogFor(flags);
  return commitIfAgreed(
    await catalog.prepareUpdate(args[0] ?? '', { ref: flags.ref, signal, onProgress: tellProgress }),
    invocation,
  );
}
