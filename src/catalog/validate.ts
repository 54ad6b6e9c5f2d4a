import { PillionError, toPillionError } from '../base/errors.js';
import type { LaunchSpec } from '../ports/format.js';
import { checkDeclaredContributions } from '../manifest/contribution-check.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { formatOf } from '../manifest/read-manifest.js';
import { checkFiles } from './safety.js';
import { sameId, type Settings } from './settings.js';
import { parseVersion } from '../manifest/versions.js';

/** Why the policy's lists keep this id from running, if they do. */
export function denial(
  id: string,
  { policy: { allow, deny } }: Pick<Settings, 'policy'>,
): PillionError | undefined {
  const isIn = (list: readonly string[]) => list.some((listed) => sameId(listed, id));
  const fault = deny && isIn(deny) ? 'on the deny list' : allow && !isIn(allow) && 'not on the allow list';
  if (!fault) return undefined;
  return new PillionError('POLICY_DENIED', {
    extension: id,
    message: `"${id}" is ${fault}.`,
    hint: "Change the policy in the application's settings.",
  });
}

/** Throws unless the extension, whose folder is a real path, is fit to run on this host. */
export async function validateExtension(extension: ExtensionDescriptor, settings: Settings): Promise<void> {
  const { id, folder, minHostVersion } = extension;
  const [needed, actual] = [minHostVersion, settings.hostVersion].map((text) => parseVersion(text ?? ''));
  if (needed && actual && actual.compare(needed) < 0) {
    throw new PillionError('HOST_TOO_OLD', {
      extension: id,
      message: `"${id}" needs version ${minHostVersion} of the host, and this is ${settings.hostVersion}.`,
      hint: 'Update the application, or use an older version of the extension.',
    });
  }
  await checkDeclaredContributions(extension, settings.kinds);
  await checkFiles(extension, launchOf(extension, settings)).catch((thrown: unknown) => {
    throw toPillionError(thrown, 'FILES_UNREADABLE', {
      extension: id,
      doing: `The files of "${id}" in ${folder} cannot be checked`,
      hint: 'Check that the host may read the folder.',
    });
  });
}

/** Throws `SPAWN_FAILED` for a command that its format does not allow. */
export function launchOf(extension: ExtensionDescriptor, settings: Settings): LaunchSpec | undefined {
  const { runtime } = extension;
  const format = formatOf(extension, settings.dialects);
  // Nothing is run, so no Node is looked for: this one stands for whichever a host will take.
  const context = { workspaceRoot: settings.workspaceRoot, hostEnv: {}, env: {}, node: process.execPath };
  return runtime && format?.command?.({ ...extension, runtime }, context);
}
