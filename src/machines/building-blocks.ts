import { produce, type Draft } from 'immer';
import { fromCallback, type EventObject } from 'xstate';

/** An actor that does nothing. A host provides the one that does the I/O. */
export const slot = <Input, Received extends EventObject = EventObject>() =>
  fromCallback<Received, Input>(() => {});

/** The context after `recipe` has changed a draft of it. What the recipe returns is ignored. */
export function change<Context>(context: Context, recipe: (draft: Draft<Context>) => unknown): Context {
  return produce(context, (draft) => {
    recipe(draft);
  });
}
