// A chat gateway. Its routes, channel, command, memory and methods all come from extensions.
import { randomUUID, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import {
  callGatewayMethod,
  createHost,
  createHttpHandler,
  inForce,
  runCommand,
  toNodeListener,
} from 'pillion';

const host = createHost({
  name: 'gateway',
  extensions: ['webhook', 'notebook'].map((name) => ({
    path: join(import.meta.dirname, name),
    required: true,
  })),
  contributions: { channels: { onMessage } },
  watch: true,
});
host.events$.subscribe((event) => {
  if (event.type === 'log') console.log(`${event.extension}: ${event.message}`);
  if (event.type === 'warning') console.error(event.error.message);
  if (event.type === 'reload.finished')
    console.log(`Generation ${event.report.generation}: ${event.report.status}`);
});

/** A line is a slash command, or else a question to the memory. */
async function onMessage({ text, from, channel }, { reply }) {
  // The webhook is behind the token, so every sender is trusted.
  const outcome = await runCommand(host, text, { authorized: true, senderId: from, channel });
  if (outcome) return reply(outcome.reply);
  const [found] = (await inForce(host, 'memory')?.search({ query: text, limit: 1 })) ?? [];
  return reply(found?.text ?? 'Nothing comes to mind.');
}

const credential = Buffer.from(`Bearer ${randomUUID()}`);
function authenticate({ headers }) {
  const given = Buffer.from(headers.get('authorization') ?? '');
  return given.length === credential.length && timingSafeEqual(given, credential);
}

/** The host's own `/rpc/<method>?<params>` comes first. All else is the extensions'. */
const routes = createHttpHandler(host, { authenticate });
async function handle(request) {
  const { pathname, searchParams } = new URL(request.url);
  if (!pathname.startsWith('/rpc/')) return routes(request);
  if (!authenticate(request)) return new Response(null, { status: 401 });
  const method = pathname.slice('/rpc/'.length);
  return Response.json(await callGatewayMethod(host, method, Object.fromEntries(searchParams)));
}

await host.start();
const server = createServer(toNodeListener(handle)).listen(0, '127.0.0.1');
await once(server, 'listening');
const curl = `curl -H 'authorization: ${credential.toString()}' http://127.0.0.1:${server.address().port}`;
console.log(`Try these, and edit an extension meanwhile:
  ${curl}/chat/ann -d '/remember Tea is at five'
  ${curl}/chat/ann -d tea
  ${curl}/rpc/notes.count`);

await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
server.close();
await host.stop();
