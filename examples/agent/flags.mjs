import { parseArgs } from 'node:util';

export const usage = `Usage: npm start [-- options]

With no options, a scripted tour: a turn, a hot reload, a rollback and a crash.

  --chat            Talk to the agent yourself, instead of the tour
  --inspect         Serve the inspector, and keep running until Ctrl-C
  --plugin <path>   With --chat: also run an agent plugin, such as examples/plugin
  --base-url <url>  With --chat: use an OpenAI-compatible endpoint. Its key is $OPENAI_API_KEY
  --model <name>    The model at that endpoint
  -h, --help        Show this`;

const options = {
  chat: { type: 'boolean' },
  inspect: { type: 'boolean' },
  plugin: { type: 'string', multiple: true },
  'base-url': { type: 'string' },
  model: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
};

export function readFlags() {
  const { 'base-url': baseUrl, model, ...flags } = parseArgs({ options }).values;
  if (flags.plugin && !flags.chat) throw new Error('--plugin needs --chat.');
  if (baseUrl === undefined && model === undefined) return flags;
  if (!baseUrl || !model || !flags.chat)
    throw new Error('--base-url and --model go together, and need --chat.');
  return { ...flags, endpoint: { baseUrl, model } };
}
