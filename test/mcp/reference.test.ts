import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clients, overStdio } from '../serve/clients.js';
import { sdkExtension } from '../support/extensions.js';
import { isRunning, rejection, startedHost } from '../support/hosts.js';
import { ids, node, plain, project, reference, run } from './projects.js';

const guard = () =>
  sdkExtension(
    'guard',
    `intercept: { 'tool.before': ({ name }) => name === 'fs__write_file' ? { decision: 'block', reason: 'No writing' } : undefined }`,
    { runtime: { intercepts: ['tool.before'] } },
  );

test('the three reference servers, through guards, a reload and a kill', async () => {
  const { folder, config, write } = project({ 'data/a.txt': 'Hello' });
  const servers = (env = {}) => ({
    mcpServers: {
      all: { ...reference('everything', 'stdio'), env },
      fs: { ...reference('filesystem', 'data'), env },
      memory: { ...reference('memory'), env: { ...env, MEMORY_FILE_PATH: join(folder, 'memory.jsonl') } },
    },
  });
  write('.mcp.json', servers());
  const { host, status, next, pids, events } = await startedHost([config, guard()]);
  const count = (server) => ids(host).filter((id) => id.startsWith(`${server}__`)).length;
  const path = join(folder, 'data/a.txt');
  await run(host, 'memory__create_entities', {
    entities: [{ name: 'Ann', entityType: 'person', observations: [] }],
  });
  const works = async () => {
    expect(['all', 'fs', 'memory'].map(count)).toEqual([13, 14, 9]);
    expect(await run(host, 'all__echo', { message: 'hi' })).toBe('Echo: hi');
    expect(await run(host, 'fs__read_text_file', { path })).toBe('Hello');
    expect((await host.invoke('tools', 'memory__read_graph', {})).structuredContent.entities).toHaveLength(1);
  };
  await works();
  expect((await rejection(run(host, 'fs__write_file', { path, content: '' }))).code).toBe('CALL_BLOCKED');
  const { content } = await host.invoke('tools', 'all__get-tiny-image', {});
  expect(content).toContainEqual({ type: 'image', mimeType: 'image/png', data: expect.any(String) });
  const link = (await host.invoke('tools', 'all__get-resource-links', { count: 1 })).content.at(-1);
  expect((await host.invoke('resources', '{+all}', { uri: link.uri })).contents[0].uri).toBe(link.uri);
  const { messages } = await host.invoke('prompts', 'all__args-prompt', { city: 'Oslo' });
  expect(messages[0].content.text).toContain('Oslo');
  const typed = { argument: 'department', value: 'Eng' };
  expect(
    await host.invoke('prompts', 'all__completable-prompt', typed, { operation: 'complete' }),
  ).toMatchObject({
    values: ['Engineering'],
  });
  expect((await host.reload()).status).toBe('unchanged');

  write('.mcp.json', servers({ EDITED: '1' }));
  expect((await host.reload()).started).toEqual(['all', 'fs', 'memory']);
  await works();

  await Promise.all(
    ['all', 'fs', 'memory'].map((id) => {
      const back = next('sidecar.state', ({ extension, state }) => extension === id && state === 'ready');
      process.kill(status(id).pid, 'SIGKILL');
      return back;
    }),
  );
  await works();
  await host.stop();
  expect(pids().filter(isRunning)).toEqual([]);
  expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
}, 120_000);

test.each(clients)(
  'the %s client reaches MCP servers behind serve, through an edit',
  async (name) => {
    const kit = (more = '') =>
      plain(`serve({ ${more}
      who: async () => (await request('elicitation/create', { message: 'Who?', requestedSchema: {
        type: 'object', properties: { name: { type: 'string' } } } })).content.name,
      think: async () => (await request('sampling/createMessage', { messages: [], maxTokens: 9 })).content.text,
    });`);
    const { folder, config, write } = project({
      '.mcp.json': { mcpServers: { kit: node('kit.mjs'), fs: reference('filesystem', '.') } },
      'kit.mjs': kit(),
    });
    const { text, call, toolNames, notice, hearOfLists } = await overStdio(name, [config, guard()], {
      capabilities: { elicitation: { form: {} }, sampling: {} },
      answer: ({ method }) =>
        method === 'elicitation/create'
          ? { action: 'accept', content: { name: 'Ann' } }
          : { role: 'assistant', model: 'fake', content: { type: 'text', text: 'Hm' } },
    });
    expect(await toolNames()).toHaveLength(16);
    expect([await text('kit__who'), await text('kit__think')]).toEqual(['Ann', 'Hm']);
    expect(await text('fs__read_text_file', { path: config })).toContain('mcpServers');
    expect(await call('fs__write_file', { path: join(folder, 'x'), content: '' })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining('No writing') }],
    });
    await hearOfLists();
    write('kit.mjs', kit(`more: () => 'more',`));
    await notice('tools/list_changed');
    expect(await text('kit__more')).toBe('more');
  },
  120_000,
);
