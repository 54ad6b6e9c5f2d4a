import { serve } from 'pillion/sdk';

const defaults = { writes: 'ask', secret: '.env' };

// The host keeps the state, so the settings outlive a crash or a reload of this process.
const settingsIn = async (state) => ({ ...defaults, ...(await state.get('settings')) });

serve({
  name: 'guard',
  version: '1.0.0',

  intercept: {
    async 'tool.before'(call, { state, ui }) {
      const { secret } = await settingsIn(state);
      const { path } = JSON.parse(call.arguments || '{}');
      if (!String(path).toLowerCase().includes(secret.toLowerCase())) return;
      await ui.notify({ title: `Stopped ${call.name} on ${path}`, severity: 'warn' });
      return { decision: 'block', reason: `${path} may hold secrets.` };
    },

    async 'permission.decision'(call, { state, ui }) {
      if (call.readOnly) return;
      const { writes } = await settingsIn(state);
      if (writes !== 'ask') return { decision: writes, reason: `Writes are set to "${writes}".` };
      // The call's deadline pauses while the person thinks.
      const { path } = JSON.parse(call.arguments || '{}');
      if (await ui.confirm(`Allow ${call.name} on ${path}?`)) return { decision: 'allow' };
      return { decision: 'deny', reason: 'It was not approved.' };
    },

    'tool.after'({ result }) {
      const hidden = result.replaceAll(/\bsk-[\w-]{16,}/g, '[a key]');
      if (hidden !== result) return { decision: 'replace', patch: { result: hidden } };
    },
  },

  actions: {
    settings: {
      label: 'Choose what the guard lets through',
      async run(_args, { state, ui }) {
        const { writes, secret } = await settingsIn(state);
        await ui.form('settings', {
          title: 'Guard settings',
          fields: [
            {
              key: 'writes',
              kind: 'select',
              label: 'Writes',
              options: ['ask', 'allow', 'deny'],
              default: writes,
            },
            { key: 'secret', kind: 'input', label: 'Block paths that contain', default: secret },
          ],
        });
      },
    },
  },

  forms: {
    async settings(values, { state, ui }) {
      await state.set('settings', values);
      const { writes, secret } = await settingsIn(state);
      await ui.status('mode', { label: `Writes: ${writes}`, detail: `blocking ${secret}` });
    },
  },
});
