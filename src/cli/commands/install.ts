import { catalogFor } from '../catalog.js';
import type { Invocation } from '../command.js';
import { commitIfAgreed, tellProgress, type ConsentFlags } from '../consent.js';

export async function run(
  invocation: Invocation<ConsentFlags & { link?: boolean; ref?: string; subfolder?: string }>,
): Promise<number> {
  const { args, flags, signal } = invocation;
  const { link, ref, subfolder } = flags;
  const catalog = await catalogFor(flags);
  return commitIfAgreed(
    await catalog.prepareInstall(args[0] ?? '', { link, ref, subfolder, signal, onProgress: tellProgress }),
    invocation,
  );
}
