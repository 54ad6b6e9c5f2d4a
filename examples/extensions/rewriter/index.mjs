import { serve } from 'pillion/sdk';

const builtIn = [
  ['pls', 'please'],
  ['tmrw', 'tomorrow'],
  ['thx', 'thanks'],
];

const shorthandIn = async (state) => new Map((await state.get('shorthand')) ?? builtIn);

serve({
  name: 'rewriter',
  version: '1.0.0',

  intercept: {
    async 'input.receive'({ text }, { state }) {
      const shorthand = await shorthandIn(state);
      const spelt = text.replace(/\w+/g, (word) => shorthand.get(word) ?? word);
      if (spelt !== text) return { decision: 'replace', patch: { text: spelt } };
    },
  },

  actions: {
    list: {
      label: 'Show the shorthand',
      async run(_args, { state, ui }) {
        const fields = [...(await shorthandIn(state))].map(([key, value]) => ({ key, value }));
        await ui.card('shorthand', { title: 'Shorthand', fields });
      },
    },
    add: {
      label: 'Add a shorthand',
      async run(_args, { state, ui }) {
        const short = await ui.input('Which word?');
        const long = short && (await ui.input(`What does "${short}" stand for?`));
        if (!long) return 'Nothing was added.';
        await state.update('shorthand', (pairs = builtIn) => [...new Map(pairs).set(short, long)]);
        return `"${short}" now stands for "${long}".`;
      },
    },
    drop: {
      label: 'Forget some shorthand',
      async run(_args, { state, ui }) {
        const known = [...(await shorthandIn(state)).keys()];
        const dropped = known.length > 0 ? await ui.multiselect('Forget which?', known) : [];
        if (!dropped?.length) return 'Nothing was forgotten.';
        await state.update('shorthand', (pairs = builtIn) =>
          pairs.filter(([short]) => !dropped.includes(short)),
        );
        return `Forgot ${dropped.join(', ')}.`;
      },
    },
  },
});
