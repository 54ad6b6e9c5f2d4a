import { expect, test } from 'vitest';
import { sensitiveValues } from '../../src/actors/process/sensitive-config.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const marked = (extension: object, config: object) => [...sensitiveValues(extension as never, config)];

test('a hint marks a value by its path', () => {
  const paths = ['db.login', 'accounts.*.code', 'hosts[].code', 'list.code', 'a.b', 'all'];
  const uiHints = { ...Object.fromEntries(paths.map((path) => [path, { sensitive: true }])), open: {} };
  const config = {
    db: { login: 'one', name: 'no' },
    accounts: { work: { code: 'two' } },
    hosts: [{ code: 'three' }],
    list: [{ code: 4 }],
    'a.b': 'five',
    all: { deep: ['six'] },
    open: 'no',
  };
  expect(marked({ uiHints }, config)).toEqual(['one', 'two', 'three', '4', 'five', 'six']);
});

test('a schema marks a value, through references, branches, lists and maps', () => {
  const schema = {
    $defs: { hidden: { writeOnly: true } },
    allOf: [{ $ref: '#' }],
    properties: {
      a: { $ref: '#/$defs/hidden' },
      b: { anyOf: [{ type: 'null' }, { format: 'password' }] },
      c: { items: { sensitive: true } },
      d: { additionalProperties: { 'x-sensitive': true }, properties: { open: {} } },
    },
  };
  const config = { a: 'one', b: 'two', c: ['three'], d: { any: 'four', open: 'no' }, e: 'no' };
  expect(marked({ configSchema: { schema } }, config)).toEqual(['one', 'two', 'three', 'four']);
});

test('a marked value is in no log, error or event, however short or like a path', async () => {
  const config = { door: '/open/sesame', pin: 4711, user: 'gardener' };
  const { path } = sdkExtension(
    'x',
    `intercept: { 'input.receive'(_, { config, log }) {
       log.info(Object.values(config).join(' ') + ' 47110', config);
       throw new Error('refused ' + config.door);
     } },
     gatewayMethods: { open: { run(_, { config }) { throw new GatewayError('NO', config.door, config.door); } } }`,
    {
      before: `import { GatewayError } from 'pillion/sdk';`,
      runtime: { ...onInput, required: true },
      top: {
        uiHints: { door: { sensitive: true }, pin: { sensitive: true } },
        contributes: { gatewayMethods: ['open'] },
      },
    },
  );
  const { host, events, seen } = await startedHost([{ path, config }]);
  const errors = [
    await rejection(host.intercept('input.receive', { text: '' })),
    await rejection(host.invoke('gatewayMethods', 'open', {})),
  ];
  await seen('log', ({ message }) => message.includes('refused [redacted]'));
  expect(await seen('log', ({ source }) => source === 'log')).toMatchObject({
    message: '[redacted] [redacted] gardener 47110',
    fields: { door: '[redacted]', pin: '[redacted]', user: 'gardener' },
  });
  expect(JSON.stringify([errors, events, host.snapshot()])).not.toContain('sesame');
});
