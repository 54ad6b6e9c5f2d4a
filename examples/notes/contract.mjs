// What the application would publish for the authors of its extensions.
import { defineHookPoint, defineService } from 'pillion/contract';
import * as z from 'zod/mini';

export const hooks = {
  'note.save': defineHookPoint({
    payload: z.object({ title: z.string(), body: z.string(), tags: z._default(z.array(z.string()), []) }),
    readOnly: ['title'],
  }),
};

export const notes = defineService({
  name: 'notes',
  methods: { exists: { params: z.object({ title: z.string() }), result: z.boolean(), readOnly: true } },
});
