// Types that had decayed to `any` would compile too, so each line that must fail is expected to.
import { createHost } from 'pillion';
import { serve } from 'pillion/sdk';

const host = createHost({ extensions: [] });
export const text: string = (await host.intercept('input.receive', { text: 'hi' })).payload.text;
// @ts-expect-error: there is no such hook point
await host.intercept('input.recieve', { text: 'hi' });
// @ts-expect-error: the text is a string
await host.intercept('input.receive', { text: 1 });

serve({
  name: 'typed',
  version: '1.0.0',
  // @ts-expect-error: the payload has no such field
  intercept: { 'input.receive': ({ txt }) => console.log(txt) },
});
