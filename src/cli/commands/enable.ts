import { catalogFor } from '../catalog.js';
import type { Invocation } from '../command.js';
import { commitIfAgreed, type ConsentFlags } from '../consent.js';

export async function run(invocation: Invocation<ConsentFlags>): Promise<number> {
  const catalog = await catalogFor(invocation.flags);
  return commitIfAgreed(await catalog.prepareEnable(invocation.args[0] ?? ''), invocation);
}
