import { expect, test } from 'vitest';
import { carriesBareText } from '../../src/protocol/v2/bare-text.js';
import { streamChunkParams } from '../../src/contract/schemas/provider.js';
import { decode } from '../../src/base/validate.js';

test('what skips the schema would have passed it unchanged', () => {
  const extras = [{}, { more: 1 }, { generation: -1 }, { error: null }];
  const chunks = ['text', 'reasoning', 'usage', 'error', 1].flatMap((type) =>
    ['a', 1, null].flatMap((text) => extras.map((extra) => ({ type, text, ...extra }))),
  );
  const all = [1, 0, 1.5, '1', 2 ** 53].flatMap((seq) =>
    [...chunks, null, 'text'].flatMap((chunk) =>
      extras.map((extra) => ({ streamId: 's', seq, chunk, ...extra })),
    ),
  );
  const skipping = all.filter(carriesBareText);
  expect(skipping).toHaveLength(2);
  for (const params of skipping)
    expect(decode(streamChunkParams, params, 'params')).toEqual({ value: params });
});
