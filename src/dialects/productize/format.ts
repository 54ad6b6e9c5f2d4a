import { isAbsolute, join } from 'node:path';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import type { Format } from '../../ports/format.js';
import { launchEnvironment } from '../../manifest/launch-environment.js';
import { productizeCapabilities } from './capabilities.js';
import { productizeHooks } from './hooks.js';
import { describe, flavors } from './manifest.js';
import type { Run } from './options.js';

export const PROTOCOL_VERSION = '1';

/** A process that runs in its own folder. A catalog, which starts none, has no run. */
export function productizeFormat(run?: Run): Format {
  return {
    hooks: productizeHooks,
    // Each point takes the fields that it knows, and fills in the rest.
    samplePayload: {
      run_id: 'check',
      job_id: 'check',
      workflow: 'check',
      mode: 'prd-tasks',
      prompt_text: 'Say hello.',
      path: 'check.txt',
      remote: 'origin',
      branch: 'check',
    },
    capabilities: productizeCapabilities,
    describe: (text) => [describe(text)],
    command(extension, context) {
      const { id, folder, runtime } = extension;
      const isInFolder = !isAbsolute(runtime.command) && /^\.|[\\/]/.test(runtime.command);
      const command = isInFolder ? join(folder, runtime.command) : runtime.command;
      const variables = run ? variablesOf(extension, run, context.workspaceRoot) : {};
      const env = launchEnvironment(extension, context, variables);
      return { id, command, args: runtime.args, cwd: folder, env };
    },
  };
}

/** In both spellings. A token that the host has inherited is not this run's, so it is taken away. */
function variablesOf(extension: ExtensionDescriptor, run: Run, workspaceRoot: string) {
  const values = Object.entries({
    PROTOCOL_VERSION,
    RUN_ID: run.runId,
    PARENT_RUN_ID: run.parentRunId,
    WORKSPACE_ROOT: workspaceRoot,
    EXTENSION_NAME: extension.id,
    EXTENSION_SOURCE: run.sourceOf(extension),
    HOST_CAPABILITY_TOKEN: run.capabilityToken,
  });
  return Object.fromEntries(
    Object.keys(flavors).flatMap((flavor) =>
      values.map(([name, value]) => [`${flavor.toUpperCase()}_${name}`, value]),
    ),
  );
}
