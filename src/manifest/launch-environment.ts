import { existsSync } from 'node:fs';
import { delimiter } from 'node:path';
import { isSecretVariable } from '../base/secret-variables.js';
import { hasOwnFolder, type ExtensionDescriptor, type RuntimeDescriptor } from '../ports/descriptor.js';
import type { LaunchContext } from '../ports/format.js';
import { environmentOf } from './python-environment.js';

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

/** How programs reach the network, and whom they trust there. Some read the names in lower case. */
const NETWORK = new Set(
  `HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY GRPC_PROXY NO_GRPC_PROXY
  SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE OPENSSL_CONF CURL_CA_BUNDLE AWS_CA_BUNDLE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
  NODE_EXTRA_CA_CERTS NODE_USE_ENV_PROXY NODE_USE_SYSTEM_CA DENO_CERT DENO_TLS_CA_STORE
  NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_NOPROXY NPM_CONFIG_CAFILE
  REQUESTS_CA_BUNDLE HTTPLIB2_CA_CERTS PIP_CERT PIP_PROXY UV_NATIVE_TLS CARGO_HTTP_PROXY CARGO_HTTP_CAINFO
  GOPROXY GONOPROXY GOPRIVATE GONOSUMDB GOSUMDB GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_PROXY_SSL_CAINFO`.split(
    /\s+/,
  ),
);

/**
 * The variables of a format whose manifest can only set them, and whose own host passes on all of its own. There,
 * `NAME: "${NAME}"` names one of the host's.
 */
export function foreignEnvironment(
  written: Readonly<Record<string, string>> = {},
): Pick<RuntimeDescriptor, 'env' | 'inheritEnv' | 'inheritsNonSecret'> {
  const inheritEnv = Object.keys(written).filter((name) => written[name] === `\${${name}}`);
  const env = Object.fromEntries(Object.entries(written).filter(([name]) => !inheritEnv.includes(name)));
  return { env, inheritEnv, inheritsNonSecret: true };
}

/** Later wins: what it inherits, the manifest's variables, the host's options, and what the protocol sets. */
export function launchEnvironment(
  extension: ExtensionDescriptor & { readonly runtime: RuntimeDescriptor },
  context: LaunchContext,
  protocolVariables: Readonly<Record<string, string | undefined>>,
): Record<string, string> {
  const { inheritEnv, inheritsNonSecret, env } = extension.runtime;
  const { hostEnv, inheritEnv: byHost } = context;
  const windows = process.platform === 'win32';
  const identity = (name: string) => (windows ? name.toUpperCase() : name);
  const named = new Set(
    [
      ...BASICS,
      ...(windows ? WINDOWS_BASICS : []),
      ...inheritEnv,
      ...(byHost === 'all' ? [] : (byHost ?? [])),
    ].map(identity),
  );
  const inherits = (name: string) =>
    byHost === 'all' ||
    named.has(identity(name)) ||
    LOCALE_CATEGORY.test(name) ||
    NETWORK.has(name.toUpperCase()) ||
    (inheritsNonSecret && !byHost && !isSecretVariable(name, hostEnv[name] ?? ''));

  const variables = new Map<string, [string, string]>();
  const set = (name: string, value: string | undefined) => {
    if (value !== undefined) variables.set(identity(name), [name, value]);
  };
  for (const name of Object.keys(hostEnv).filter(inherits)) set(name, hostEnv[name]);
  // git refuses to run with a gap in this numbered list.
  if (Object.keys(hostEnv).some((name) => name.startsWith('GIT_CONFIG_VALUE_') && !variables.has(name)))
    variables.delete('GIT_CONFIG_COUNT');
  for (const [name, value] of [...Object.entries(env), ...Object.entries(context.env)]) set(name, value);
  const { python, programs } = environmentOf(extension);
  // Its own Python comes first, also for what it starts.
  if (hasOwnFolder(extension) && existsSync(python))
    set('PATH', [programs, variables.get('PATH')?.[1] ?? []].flat().join(delimiter));
  for (const [name, value] of Object.entries(protocolVariables)) {
    variables.delete(identity(name));
    set(name, value);
  }
  return Object.fromEntries(variables.values());
}
