// A channel whose messages come in by an HTTP route. Its log stands in for the network that it would send to.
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
        const receive = await connected;
        await receive({ from, text: await request.text() });
        return new Response(null, { status: 204 });
      },
    },
  },
});
