// npm 10 runs `prepare` of a git or `file:` dependency in spite of `--ignore-scripts`, and not in the shell that it is
// told to use. So npm is started with a module that gives each script's place to a program that does nothing.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { InstallJob } from './job.js';

const PRELOAD = `const processes = require('node:child_process');
const { spawn } = processes;
processes.spawn = (command, args, options) =>
  options?.env?.npm_lifecycle_script === undefined
    ? spawn(command, args, options)
    : spawn(process.execPath, ['-e', '0'], { env: {}, stdio: options.stdio, windowsHide: true });
`;

/** The environment in which npm, and any npm that it starts, runs no package's script. */
export async function withoutScripts(env: NodeJS.ProcessEnv, job: InstallJob): Promise<NodeJS.ProcessEnv> {
  const file = join(job.staging, 'no-scripts.cjs');
  await writeFile(file, PRELOAD);
  const options = `${env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(file)}`.trim();
  return {
    ...env,
    // A host that `npm run` has started has this itself.
    npm_lifecycle_script: undefined,
    NODE_OPTIONS: options,
    // It outranks the `.npmrc` of a git dependency, from which npm would set the one above.
    npm_config_node_options: options,
  };
}
