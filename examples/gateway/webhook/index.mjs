// A channel whose messages come in by an HTTP route. Its log stands in for the network that it would send to.
import { isUtf8 } from 'node:buffer';
import { serve } from 'pillion/sdk';

// The route is live from the cutover, and the channel only once its predecessor has stopped.
let connect;
const connected = new Promise((resolve) => (connect = resolve));

serve({
  name: 'webhook',
  version: '1.0.0',
  channels: {
    webhook: {
      start: (ctx) => connect(ctx.receive),
      send: ({ to, text }, ctx) => ctx.log.info(`to ${to}: ${text}`),
    },
  },
  httpRoutes: {
    '/chat/*': {
      auth: 'gateway',
      async handle(request) {
        const from = new URL(request.url).pathname.split('/')[2];
        if (request.method !== 'POST' || !from) return false;
        const body = Buffer.from(await request.arrayBuffer());
        // request.text() would put U+FFFD in place of what it cannot read.
        if (!isUtf8(body)) return new Response('The body is not UTF-8.', { status: 415 });
        const receive = await connected;
        await receive({ from, text: body.toString() });
        return new Response(null, { status: 204 });
      },
    },
  },
});
