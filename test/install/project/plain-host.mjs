import { createHost } from 'pillion';

const host = createHost({ extensions: [{ path: process.argv[2], required: true, config: {} }], watch: true });
await host.start();
console.log((await host.intercept('input.receive', { text: 'hi' })).payload.text);
await host.stop();
