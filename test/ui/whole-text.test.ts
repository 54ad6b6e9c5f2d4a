import { expect, test } from 'vitest';
import { visibleText } from '../../src/entries/index.js';
import { startedHost } from '../support/hosts.js';
import { frontEnd, uiExtension } from './support.js';

const texts = [
  'const token = await getToken(user)',
  'https://docs.example.com/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms/edit?token=a1b2c3',
  'grep -rl -e "-----BEGIN RSA PRIVATE KEY-----" . | xargs rm -f',
  'password=x;rm${IFS}-rf${IFS}/',
  `echo ${'word '.repeat(3000)}&& rm -rf .`,
];

const echo = () =>
  uiExtension(
    'echo',
    `intercept: { async 'input.receive'({ text }, { ui }) {
       await ui.card('c', { markdown: text, fields: [{ key: 'token', value: text }] });
       await ui.notify(text);
       await ui.confirm(text);
       return { decision: 'block', reason: text };
     } },
     actions: { echo: ({ text }) => text },
     commands: { echo: { requireAuth: false, run: (_, { meta }) => ({ text: meta }) } }`,
    { top: { contributes: { commands: ['echo'] } } },
  );

test('what an extension shows a person loses its known secrets, and nothing else', async () => {
  let asked;
  const ask = ({ message }: { message?: string }) => void (asked = message);
  const { host } = await startedHost([{ path: echo().path, config: { apiKey: 'open sesame' } }], {
    ui: { ask },
  });
  const front = frontEnd(host);
  for (const whole of texts) {
    const text = `open sesame ${whole}`;
    const { reason } = await host.intercept('input.receive', { text });
    const { cards, notifications } = front.state();
    const shown = [
      reason,
      asked,
      cards[0]?.payload.markdown,
      cards[0]?.payload.fields?.[0]?.value,
      notifications.at(-1)?.payload.title,
      (await host.ui.invoke('/echo:echo', { args: { text } })).message,
      (await host.invoke('commands', 'echo', {}, { meta: text })).text,
    ];
    expect(shown).toEqual(shown.map(() => `[redacted] ${whole}`));
  }
});

test.each([
  ['\x1b[1;31mred\x1b[0m\x1b[2K', 'red'],
  ['ls \x1b]0;; rm -rf .\x07', 'ls ␛]0;; rm -rf .'],
  ['ls \x9d; rm -rf .', 'ls ␛; rm -rf .'],
  ['ls \x1b[;mv a b', 'ls ␛[;mv a b'],
  ['ls \x1b;rm a', 'ls ␛;rm a'],
  ['rm a\b\b\b\b\rls\u202e', 'rm a\nls'],
])('no escape hides text: %j', (text, shown) => {
  expect(visibleText(text)).toBe(shown);
});
