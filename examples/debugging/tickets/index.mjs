// This extension has a bug, which shows only after a reload or a crash.
import { serve } from 'pillion/sdk';

let last = 0;

serve({
  name: 'tickets',
  version: '1.0.0',
  tools: {
    open_ticket: {
      description: 'Opens a ticket',
      parameters: { type: 'object', properties: { title: { type: 'string' } }, required: ['title'] },
      async run({ title }, { state }) {
        const id = ++last;
        if (await state.get(`ticket ${id}`)) throw new Error(`Ticket ${id} is open already.`);
        await state.set(`ticket ${id}`, title);
        return `Opened ticket ${id}.`;
      },
    },
    close_ticket: {
      description: 'Closes a ticket',
      parameters: { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] },
      async run({ id }, { state }) {
        await state.delete(`ticket ${id}`);
        return `Closed ticket ${id}.`;
      },
    },
  },
});
