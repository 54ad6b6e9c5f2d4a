import { registerContextEngine, type ContextEngine } from '../../../sdk/kinds/exclusive.js';
import type { Awaitable } from '../../../sdk/types.js';
import type { Contributed, Deps } from './deps.js';
import { isPlain } from '../../../sdk/kinds/members.js';

export async function contextEnginesOf(
  _: Deps,
  id: string,
  factory: () => Awaitable<ContextEngine>,
): Promise<Contributed[]> {
  const engine = await factory();
  // As with an instance of a class, the fields in which a plain engine keeps its state stay out of the descriptor.
  const registration = registerContextEngine(isPlain(engine) ? Object.create(engine) : engine);
  return [{ id: String(id ?? '').trim(), registration }];
}
