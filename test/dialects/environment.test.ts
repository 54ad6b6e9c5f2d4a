import { expect, onTestFinished, test, vi } from 'vitest';
import { SimulatedClock } from 'xstate';
import { createProcessLauncher } from '../../src/actors/process/launcher.js';
import { permissionsOf } from '../../src/catalog/consent.js';
import { describe as describePlugin } from '../../src/dialects/openclaw/manifest.js';
import { isSecretVariable } from '../../src/base/secret-variables.js';
import { writeFiles } from '../catalog/helpers.js';
import { terminal } from '../cli/pillion.js';
import { productizeExtension } from '../productize/peer.js';
import { productizeHooks } from '../../src/entries/productize.js';
import { onInput, scratch, sdkExtension } from '../support/extensions.js';
import { rejection, testHost } from '../support/hosts.js';

const variable = (line: string) => line.split(/=(.*)/s) as [string, string];

test.each([
  'AWS_SECRET_ACCESS_KEY=a',
  'AWS_ACCESS_KEY_ID=a',
  'GH_TOKEN=a',
  'PGPASSWORD=a',
  'DB_PASS=/open/sesame',
  'MYSQL_PWD=a',
  'STRIPE_KEY_2=a',
  'npm_config__auth=a',
  'GOOGLE_APPLICATION_CREDENTIALS=/etc/key.json',
  'BW_SESSION=a',
  'DB_PASS_2=a',
  'DOCKER_AUTH_CONFIG={"auths":{}}',
  'GOOGLE_CREDENTIALS_JSON={"type":"a"}',
  'OTEL_EXPORTER_OTLP_HEADERS=x-team=a',
  'DATABASE_URL=postgres://me:pw@db/app',
  'CACHE=redis://:pw@cache',
  'STORE=Server=db;Pwd=a',
  'ALERTS=https://hooks.example.com/services/T0A1/B0B2/x7Kq2Lm9Pz4Rt8Vw1Yb5Nc3D',
  'MODEL=sk-aaaaaaaaaaaaaaaa',
])('%s is a secret', (line) => {
  expect(isSecretVariable(...variable(line))).toBe(true);
});

test.each([
  'PWD=/home/me',
  'OLDPWD=/tmp',
  'SSH_AUTH_SOCK=/tmp/ssh-x7Kq2Lm9Pz4R/agent.1',
  'XDG_SESSION_ID=2',
  'MAX_TOKENS=4096',
  'TOKENIZERS_PARALLELISM=false',
  'GIT_AUTHOR_NAME=Someone',
  'GIT_ASKPASS=/usr/bin/ask',
  'ORIGIN=ssh://git@example.com/app',
  'DATABASE_URL=postgres://db/app',
  'PYTHONPATH=/a/lib:/nix/store/x7kq2lm9pz4rt8vw1yb5nc3d0f6g2h4j-lib',
])('%s is none', (line) => {
  expect(isSecretVariable(...variable(line))).toBe(false);
});

const hostEnv = {
  AWS_SECRET_ACCESS_KEY: 'cloud key',
  ASKED_TOKEN: 'asked for',
  DATABASE_URL: 'postgres://me:pw@db/app',
  JAVA_HOME: '/opt/java',
  HTTPS_PROXY: 'http://me:pw@proxy.invalid',
  no_proxy: 'localhost',
  SSL_CERT_FILE: '/etc/ca.pem',
};
const network = ['HTTPS_PROXY', 'no_proxy', 'SSL_CERT_FILE'];

function stubHostEnv() {
  for (const [name, value] of Object.entries(hostEnv)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

function folderOf(files: Record<string, unknown>) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files))
    writeFiles(folder, { [name]: typeof content === 'string' ? content : JSON.stringify(content) });
  return folder;
}

const env = { ASKED_TOKEN: '${ASKED_TOKEN}', COPY: '${AWS_SECRET_ACCESS_KEY}' };
const openclaw = { id: 'x', configSchema: {}, providerAuthEnvVars: { acme: ['ASKED_TOKEN'] } };
const folders = {
  pillion: () => sdkExtension('x', '', { runtime: { inheritEnv: ['ASKED_TOKEN'] } }).path,
  reasonix: () =>
    folderOf({
      'reasonix-plugin.json': {
        apiVersion: 'reasonix.io/plugin/v2',
        name: 'x',
        runtime: { command: process.execPath, args: ['-e', '0'], env },
      },
    }),
  productize: () => productizeExtension('x', '', { subprocess: { env } }).path,
  openclaw: () => folderOf({ 'openclaw.plugin.json': openclaw, 'index.mjs': 'export default () => {};' }),
};

test.each(Object.keys(folders))(
  'a %s extension gets the network, and only the secrets that are named',
  async (format) => {
    stubHostEnv();
    const passed = async (inheritEnv?) => {
      let given = {};
      const launcher = (spec) => ((given = spec.env), createProcessLauncher()(spec));
      const { host } = testHost([{ path: folders[format]() }], {
        hooks: productizeHooks,
        inheritEnv,
        launcher,
      });
      await host.start();
      await host.stop();
      return Object.keys(hostEnv).filter((name) => Object.values(given).includes(hostEnv[name]));
    };
    expect(await passed()).toEqual([
      'ASKED_TOKEN',
      ...(format === 'pillion' ? [] : ['JAVA_HOME']),
      ...network,
    ]);
    expect(await passed(['DATABASE_URL'])).toEqual(['ASKED_TOKEN', 'DATABASE_URL', ...network]);
    expect(await passed('all')).toEqual(Object.keys(hostEnv));
  },
);

test('a consent is to the variables that an OpenClaw manifest names', () => {
  const manifest = {
    ...openclaw,
    channelEnvVars: { a: ['B'], bad: 1 },
    setup: { providers: [{ envVars: ['C'] }] },
  };
  const text = { folder: folders.openclaw(), path: 'openclaw.plugin.json', text: JSON.stringify(manifest) };
  expect(permissionsOf(describePlugin(text)).environment).toEqual({
    inherits: ['ASKED_TOKEN', 'B', 'C'],
    inheritsNonSecret: true,
    sets: {},
  });
});

test('a failed start names what was withheld, and how to pass it', async () => {
  stubHostEnv();
  const { path } = sdkExtension('x', '', { before: `throw new Error('JAVA_HOME is not set');` });
  const error = await rejection(testHost([{ path, required: true }]).host.start());
  expect(error.hint).toMatch(/withheld from it: JAVA_HOME, .*inheritEnv/);
  expect(error.details?.withheldEnv).toEqual(
    expect.arrayContaining(['AWS_SECRET_ACCESS_KEY', 'DATABASE_URL']),
  );
  expect(JSON.stringify(error)).not.toContain('cloud key');
});

test('so does one that runs out of time', async () => {
  stubHostEnv();
  const { path } = sdkExtension('x', '', { before: 'await new Promise(() => setInterval(() => {}, 1000));' });
  const clock = new SimulatedClock();
  const { host, seen } = testHost([{ path, required: true }], { clock });
  const failure = rejection(host.start());
  await seen('sidecar.spawned');
  clock.increment(30_000);
  const error = await failure;
  expect(error).toMatchObject({ code: 'START_TIMEOUT', hint: expect.stringContaining('withheld from it') });
});

test('the command line passes a variable that --env names, and refuses one that is not set', async () => {
  const { path } = sdkExtension(
    'x',
    `intercept: { 'input.receive': () => ({ decision: 'block', reason: 'has ' + process.env.ASKED_TOKEN?.length }) }`,
    { runtime: onInput },
  );
  const call = (name: string) =>
    terminal().start(['call', path, 'input.receive', '{"text":""}', '--env', name], { env: hostEnv }).ended;
  expect((await call('ASKED_TOKEN')).stdout).toContain('has 9');
  expect((await call('UNSET_TOKEN')).stderr).toContain(
    '"UNSET_TOKEN" is not the name of a variable that is set',
  );
});
