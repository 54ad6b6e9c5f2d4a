// It uses no SDK, so the comparison shows the host's side of the dialect.
import { onLines } from '../lines.mjs';

const methods = {
  initialize: ({ granted_capabilities }) => ({
    protocol_version: '1',
    accepted_capabilities: granted_capabilities,
    supported_hook_events: ['prompt.post_build'],
  }),
  execute_hook: ({ payload }) => ({ patch: { prompt_text: payload.prompt_text } }),
  shutdown: () => ({ acknowledged: true }),
};

// Like the SDK, it answers all that one read brought in one write.
let answers = '';
function flush() {
  process.stdout.write(answers);
  answers = '';
}

onLines(process.stdin, (line) => {
  const { id, method, params } = JSON.parse(line);
  if (answers === '') process.nextTick(flush);
  answers += `${JSON.stringify({ jsonrpc: '2.0', id, result: methods[method](params) })}\n`;
});
