import { join } from 'node:path';
import { createHost } from 'pillion';
import { standardHooks } from 'pillion/contract';
import { inspect } from 'pillion/inspect';
import { openclawHooks } from 'pillion/openclaw';

async function main(project) {
  const host = createHost({
    extensions: [
      { path: join(project, 'shout'), required: true, config: {} },
      { path: join(project, 'bouncer'), required: true },
    ],
    hooks: { ...standardHooks, ...openclawHooks },
    openclaw: { adapter: 'openclaw.mjs' },
    watch: true,
  });
  await host.start();
  const inspector = await inspect(host, { pageFolder: 'page' });
  const { payload } = await host.intercept('input.receive', { text: 'hi' });
  const { outcome } = await host.intercept('before_tool_call', { toolName: 'rm' });
  const { stdout } = await host.invoke('cliCommands', 'banned', { argv: [] });
  console.log(
    JSON.stringify({ text: payload.text, outcome, stdout, page: (await fetch(inspector.url)).status }),
  );
  await inspector.close();
  await host.stop();
}

void main(process.argv[2]);
