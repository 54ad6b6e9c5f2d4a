import { definePluginEntry } from 'openclaw/plugin-sdk/plugin-entry';

const banned: string = 'rm';

export default definePluginEntry({
  register(api) {
    api.on('before_tool_call', ({ toolName }) => ({ block: toolName === banned }));
    api.registerCli(({ program }) => program.command('banned').action(() => console.log(banned)));
  },
});
