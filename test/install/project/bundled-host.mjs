import { join } from 'node:path';
import { createHost } from 'pillion';
import { inspect } from 'pillion/inspect';

async function main(project) {
  const host = createHost({
    extensions: [{ path: join(project, 'shout'), required: true, config: {} }],
    watch: true,
  });
  await host.start();
  const inspector = await inspect(host, { pageFolder: 'page' });
  const { payload } = await host.intercept('input.receive', { text: 'hi' });
  console.log(JSON.stringify({ text: payload.text, page: (await fetch(inspector.url)).status }));
  await inspector.close();
  await host.stop();
}

void main(process.argv[2]);
