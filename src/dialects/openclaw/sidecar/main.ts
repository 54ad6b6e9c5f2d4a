// The sidecar that runs an OpenClaw plugin. Its arguments are the plugin's entry files.
import type { Setup } from '../setup.js';
import { serve } from '../../../sdk/serve.js';
import { Registrations } from './api.js';
import { createImporter } from './import-plugin.js';
import { depsOf } from './deps.js';

const SETUP_VERSION: Setup['version'] = 2;

serve({
  name: 'openclaw-adapter',
  version: String(SETUP_VERSION),
  // The host hears of nothing until all of this has succeeded, so a failure leaves nothing behind.
  async setup(ctx) {
    const setup = ctx.config as Setup | undefined;
    if (setup?.version !== SETUP_VERSION)
      throw new Error(`The adapter ${process.argv[1]} belongs to another version of Pillion than the host.`);
    const deps = depsOf(setup, ctx);
    const registrations = new Registrations(deps);
    const importEntry = createImporter(deps);
    for (const file of process.argv.slice(2)) await registrations.take(await importEntry(file), file);
    return (await registrations.close()) as never;
  },
});
