import { readdirSync } from 'node:fs';

/** Programs and libraries. */
const PROGRAMS = [
  ...'/usr /bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store'.split(' '),
  ...['bin', 'lib', 'opt', 'Cellar'].map((name) => `/home/linuxbrew/.linuxbrew/${name}`),
];
/** The rest of `/etc` may hold keys and passwords, which a host that runs as root could read. */
const SETTINGS =
  /^(?:alternatives|ld\.so\.cache|ld-musl.*|localtime|passwd|group|hosts|nsswitch\.conf|os-release|mime\.types|fonts|java.*)$/;
const NETWORK_SETTINGS = /^(?:resolv\.conf|gai\.conf|services|protocols|ca-certificates|crypto-policies)$/;
const CERTIFICATES =
  'ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf pki/ca-trust'.split(
    ' ',
  );

/** Other people's homes, and the sockets and secrets of services: hidden where the workspace is as wide as `/`. */
export const PRIVATE_PLACES = ['/home', '/root', '/run', '/sys', '/etc'];

/** The variables that name a cache, and where in the home it is without them. */
export const CACHES = { XDG_CACHE_HOME: '.cache', npm_config_cache: '.npm' };

/** These name a file or folder of certificates. */
export const CERTIFICATE_VARIABLE =
  /^(?:NODE_EXTRA_CA_CERTS|(?:NIX_)?SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL|AWS)_CA_BUNDLE|DENO_CERT|PIP_CERT|GIT_SSL_CAINFO|NPM_CONFIG_CAFILE)$/i;
/** These name what is out of reach in a sandbox, and a program that finds them would try. */
export const SESSION_VARIABLE =
  /^(?:SSH_AUTH_SOCK|SSH_AGENT_PID|GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|TMP|TEMP)$/;

/** What of the system every confined process may read. Not all of it exists. */
export function systemPaths(network: boolean): string[] {
  const settings = readdirSync('/etc').filter(
    (name) => SETTINGS.test(name) || (network && NETWORK_SETTINGS.test(name)),
  );
  return [...PROGRAMS, ...[...settings, ...(network ? CERTIFICATES : [])].map((name) => `/etc/${name}`)];
}
