// A notes application: no models, and a hook point and a service of its own.
import { join } from 'node:path';
import { createHost, implementService, plainText } from 'pillion';
import { hooks, notes } from './contract.mjs';

const saved = new Map();

const host = createHost({
  name: 'notes',
  hooks,
  services: [implementService(notes, { exists: ({ title }) => saved.has(title) })],
  extensions: [{ path: join(import.meta.dirname, 'librarian'), required: true }],
});

async function save(note) {
  const { ok, payload, by, reason } = await host.intercept('note.save', note);
  if (ok) saved.set(payload.title, payload);
  const outcome = ok ? `saved, with the tags ${payload.tags.join(', ')}` : `refused by ${by}. ${reason}`;
  console.log(plainText(`${note.title}: ${outcome}`));
}

await host.start();
try {
  await save({ title: 'Saturday', body: 'Oil the chain #bike, then buy milk #errands' });
  await save({ title: 'Saturday', body: 'Sleep in' });
} finally {
  await host.stop();
}
