import type { ExtensionDescriptor, RuntimeDescriptor } from '../../catalog/descriptor.js';
import { features, FEATURES_VARIABLE } from '../../protocol/features.js';
import { type LaunchContext, type LaunchSpec } from '../../protocol/manifest-format.js';

/** At the start of a command, it stands for the extension's folder. */
export const ROOT_PLACEHOLDER = '${REASONIX_PLUGIN_ROOT}';

/** What a program needs to find its tools and speak the user's language. None of it is a secret. */
const BASICS = ['PATH', 'HOME', 'USER', 'LOGNAME', 'TMPDIR', 'TMP', 'TEMP', 'LANG', 'LANGUAGE', 'TZ'];
const LOCALE_CATEGORY =
  /^LC_(?:ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME|ADDRESS|IDENTIFICATION|MEASUREMENT|NAME|PAPER|TELEPHONE)$/;
const WINDOWS_BASICS = [
  'APPDATA',
  'COMSPEC',
  'HOMEDRIVE',
  'HOMEPATH',
  'LOCALAPPDATA',
  'NUMBER_OF_PROCESSORS',
  'OS',
  'PATHEXT',
  'PROCESSOR_ARCHITECTURE',
  'PROGRAMDATA',
  'PROGRAMFILES',
  'PROGRAMFILES(X86)',
  'SYSTEMDRIVE',
  'SYSTEMROOT',
  'USERDOMAIN',
  'USERNAME',
  'USERPROFILE',
  'WINDIR',
];

/** Later wins: what it inherits, the manifest's variables, the host's options, and what the protocol sets. */
export function launchEnvironment(
  extension: ExtensionDescriptor & { readonly runtime: RuntimeDescriptor },
  context: LaunchContext,
  protocolVariables: Readonly<Record<string, string | undefined>> = nativeVariables(extension),
): Record<string, string> {
  const { inheritEnv, env } = extension.runtime;
  const windows = process.platform === 'win32';
  const identity = (name: string) => (windows ? name.toUpperCase() : name);
  const named = new Set(
    [...BASICS, ...(windows ? WINDOWS_BASICS : []), ...(inheritEnv === 'all' ? [] : inheritEnv)].map(
      identity,
    ),
  );
  const inherits = (name: string) =>
    inheritEnv === 'all' || named.has(identity(name)) || LOCALE_CATEGORY.test(name);

  const variables = new Map<string, [string, string]>();
  const set = (name: string, value: string | undefined) => {
    if (value !== undefined) variables.set(identity(name), [name, value]);
  };
  for (const name of Object.keys(context.hostEnv).filter(inherits)) set(name, context.hostEnv[name]);
  for (const [name, value] of [...Object.entries(env), ...Object.entries(context.env)]) set(name, value);
  for (const [name, value] of Object.entries(protocolVariables)) {
    variables.delete(identity(name));
    set(name, value);
  }
  return Object.fromEntries(variables.values());
}

function nativeVariables({ folder, id, version = '' }: ExtensionDescriptor) {
  return {
    REASONIX_PLUGIN_ROOT: folder,
    REASONIX_PLUGIN_NAME: id,
    REASONIX_PLUGIN_VERSION: version,
    [FEATURES_VARIABLE]: Object.keys(features).join(','),
  };
}

/** The host's own runtime as a sidecar's command. Untold, Electron would start a second copy of the application. */
export function ownRuntime(env: LaunchSpec['env']): Pick<LaunchSpec, 'command' | 'env'> {
  return {
    command: process.execPath,
    env: process.versions.electron ? { ...env, ELECTRON_RUN_AS_NODE: '1' } : env,
  };
}
