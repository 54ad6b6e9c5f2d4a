import { expect, test } from 'vitest';
import { checkDescriptor } from '../../src/manifest/contribution-check.js';
import { compileJsonSchema } from '../../src/manifest/json-schema.js';
import { standardKinds } from '../../src/contract/standard-kinds.js';
import { Puppet, puppetHost, started, type Loose } from '../host/puppet.js';
import { rejection } from '../support/hosts.js';

function offering(name: string, kind: string, descriptors: object[]) {
  const contributions = descriptors.map((descriptor, at) => ({
    kind,
    id: `n${at}`,
    descriptor,
    operations: ['run'],
  }));
  return new Puppet(name, {
    top: { contributes: { [kind]: '*' } },
    hello: { pillion: { features: ['contributions'] } },
    on: { 'pillion/offer': () => ({ contributions }), 'pillion/invoke': () => ({ value: { content: [] } }) },
  });
}
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, at) => make(at));

test('a schema that runs away is cut off and then rests, and costs no other tool anything', async () => {
  const kit = offering('kit', 'tools', [
    { parameters: { properties: { word: { pattern: '^(a+)+$' } } } },
    { parameters: { $ref: '#' } },
    { parameters: { properties: { word: { pattern: '^a+$' } }, requird: ['word'], 'x-order': 1 } },
  ]);
  const { host, events } = await started([kit]);
  const refusal = async (id: string, word: string) => {
    const { code, extension, message, hint } = await rejection(host.invoke('tools', id, { word }));
    expect([code, extension]).toEqual(['INVALID_CONTRIBUTION', 'kit']);
    return `${message} ${hint}`;
  };
  expect(await refusal('n0', `${'a'.repeat(60)}!`)).toMatch(/took more than 250 ms\..*backtracks/);
  expect(await refusal('n0', 'a')).toContain('none is tried for 5000 ms');
  expect(await refusal('n1', 'a')).toContain('leads straight back to itself');
  await host.invoke('tools', 'n2', { word: 'a' });
  expect(kit.paramsOf('pillion/invoke')).toHaveLength(1);
  expect(events.filter(({ type }) => type === 'warning')).toMatchObject([
    { error: { message: expect.stringMatching(/tools\["n2"\].*Did you mean "required"\?/) } },
  ]);
});

test.for([
  [{ description: 'x'.repeat(128 * 1024) }, 'parameters: is over the limit of 128 KiB'],
  [{ $ref: 'other.json' }, "can't resolve reference other.json"],
  [{ type: 'string' }, 'parameters.type: must be "object"'],
] as const)('parameters that cannot serve are refused: %#', async ([parameters, words]) => {
  const { problem } = await checkDescriptor(standardKinds.tools as never, 'add', { parameters }, 'add');
  expect(problem).toContain(words);
});

test('two schemas may use one $id for different things', async () => {
  const [numbers, strings] = await Promise.all(
    ['number', 'string'].map((type) =>
      compileJsonSchema({ properties: { a: { $id: 'T', type }, b: { $ref: 'T' } } }),
    ),
  );
  expect(numbers?.problemOf({ b: 'x' }, 'input')).toBe('input.b: Must be number.');
  expect(strings?.problemOf({ b: 'x' }, 'input')).toBeUndefined();
});

test('timers run while many schemas are compiled', async () => {
  let hasRun = false;
  await compileJsonSchema({});
  setTimeout(() => (hasRun = true));
  let count = 0;
  // oxlint-disable-next-line no-unmodified-loop-condition -- the timer changes it
  while (!hasRun && count < 5_000) await compileJsonSchema({ required: [`field${count++}`] });
  expect(hasRun).toBe(true);
});

test('a flood of conflicts is summed up without hiding those of others, and one of routes is refused', async () => {
  const tools = (name: string, count: number) =>
    offering(
      name,
      'tools',
      times(count, () => ({})),
    );
  const routes = offering(
    'routes',
    'httpRoutes',
    times(2_001, () => ({})),
  );
  const { host }: Loose = puppetHost([tools('first', 300), tools('flood', 300), tools('last', 1), routes]);
  const { failed, diagnostics } = await host.start();
  expect(failed).toMatchObject([{ id: 'routes', error: { code: 'LIMIT_EXCEEDED' } }]);
  expect(diagnostics.slice(99)).toMatchObject([
    { code: 'CONTRIBUTION_CONFLICT', extension: 'flood' },
    { code: 'LIMIT_EXCEEDED', extension: 'flood' },
    { code: 'CONTRIBUTION_CONFLICT', extension: 'last' },
  ]);
});
