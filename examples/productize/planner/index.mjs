// An extension in the Productize format. It knows nothing of Pillion, and speaks the protocol with no SDK.
import { createInterface } from 'node:readline';

const hooks = {
  async 'plan.pre_discover'({ workflow }) {
    const tasks = await callHost('host.tasks.list', { workflow });
    if (tasks.some(({ type }) => type === 'docs')) return;
    await callHost('host.tasks.create', {
      workflow,
      title: 'Write the documentation',
      body: 'Describe what the other tasks have built.',
      frontmatter: { type: 'docs' },
      update_index: true,
    });
  },
  'prompt.post_build': ({ prompt_text }) => ({ prompt_text: `${prompt_text} Run the tests first.` }),
};

const methods = {
  initialize: ({ granted_capabilities }) => ({
    protocol_version: '1',
    accepted_capabilities: granted_capabilities,
    supported_hook_events: Object.keys(hooks),
  }),
  execute_hook: async ({ hook, payload }) => ({ patch: await hooks[hook.event](payload) }),
  shutdown: () => ({ acknowledged: true }),
};

const send = (frame) => console.log(JSON.stringify({ jsonrpc: '2.0', ...frame }));
const waiting = new Map();
let lastId = 0;

async function callHost(method, params) {
  const id = ++lastId;
  send({ id, method, params });
  const { result, error } = await new Promise((resolve) => waiting.set(id, resolve));
  waiting.delete(id);
  if (error) throw new Error(`${error.message}: ${JSON.stringify(error.data)}`);
  return result;
}

async function receive(line) {
  const { id, method, params, ...answer } = JSON.parse(line);
  if (!method) return waiting.get(id)?.(answer);
  try {
    send({ id, result: await methods[method](params) });
  } catch (error) {
    send({ id, error: { code: -32603, message: 'Internal error', data: { error: error.message } } });
  }
}

createInterface({ input: process.stdin }).on('line', (line) => void receive(line));
