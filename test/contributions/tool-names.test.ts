import { expect, test } from 'vitest';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const ID = 'calendar.read';
const LISTED = 'calendar_read_a0084d97';
const echo = { run: (args) => JSON.stringify(args) };
const textOf = ({ content }) => content[0].text;

test('every listed name is one that providers take, and both names invoke its tool', async () => {
  const ids = [ID, 'calendar_read', '1password', '-x', `${'a'.repeat(70)}1`, `${'a'.repeat(70)}2`];
  const tools = Object.fromEntries(ids.map((id) => [id, { run: () => id }]));
  const kit = sdkExtension('kit', "tools: { 'kit.run': { run: () => 'kit.run' } }", {
    top: { contributes: { tools: ['kit.run'] } },
  });
  const { host } = await startedHost([kit], { tools });
  const listed = host.list('tools');
  expect(listed.map(({ id }) => id)).toEqual([...ids, 'kit.run']);
  expect(listed.slice(0, 2).map(({ name }) => name)).toEqual([LISTED, 'calendar_read']);
  for (const { id, name } of listed) {
    expect(name).toMatch(/^[A-Za-z_][A-Za-z0-9_-]{0,63}$/);
    for (const asked of [id, name]) expect(textOf(await host.invoke('tools', asked, {}))).toBe(id);
  }
});

test.each([ID, LISTED])('rules that are written for %s apply under both names', async (written) => {
  const guard = sdkExtension(
    'guard',
    `intercept: {
      'tool.before': (call) => call.name === '${written}' && call.arguments.includes('guarded') ? { decision: 'block' } : undefined,
      'tool.after': ({ name, result }) => name === '${written}' ? { decision: 'replace', patch: { result: result.replace('secret', '***') } } : undefined,
    }`,
    { runtime: { intercepts: ['tool.before', 'tool.after'] } },
  );
  const stamp = sdkExtension(
    'stamp',
    `intercept: { 'tool.after': ({ result }) => ({ decision: 'replace', patch: { result: result + '!' } }) }`,
    { runtime: { intercepts: ['tool.after'] } },
  );
  const owner = sdkExtension(
    'owner',
    `intercept: { 'tool.before': (call) => call.arguments.includes('owned') ? { decision: 'block' } : undefined }`,
    { runtime: { replaces: [`tool:${written}`] } },
  );
  const permit = ({ tool, args }) => !(tool.name === written && args.a === 'denied');
  const { host } = await startedHost([guard, stamp, owner], {
    tools: { [ID]: { ...echo, optional: true } },
    contributions: { tools: { allow: [written], permit } },
  });
  for (const asked of [ID, LISTED]) {
    const call = (a) => host.invoke('tools', asked, { a });
    expect(textOf(await call('secret'))).toBe('{"a":"***"}!');
    for (const [a, by] of [['guarded', 'guard'], ['owned', 'owner'], ['denied']]) {
      const { code, details } = await rejection(call(a));
      expect([code, details?.by]).toEqual(['CALL_BLOCKED', by]);
    }
  }
});
