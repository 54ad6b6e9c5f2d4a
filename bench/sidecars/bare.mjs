// The floor's child: it parses each line and answers, with no checks.
import { once } from 'node:events';
import { onLines } from './lines.mjs';

const BATCH_LENGTH = 32 * 1024;

onLines(process.stdin, (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === 'echo') process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', id, result: params })}\n`);
  else void count(id, params.chunks);
});

async function count(id, chunks) {
  let batch = '';
  for (let seq = 1; seq <= chunks; seq++) {
    const params = { streamId: 'floor', seq, chunk: { type: 'text', text: 'token ' } };
    batch += `${JSON.stringify({ jsonrpc: '2.0', method: 'chunk', params })}\n`;
    if (batch.length < BATCH_LENGTH) continue;
    if (!process.stdout.write(batch)) await once(process.stdout, 'drain');
    batch = '';
  }
  process.stdout.write(`${batch}${JSON.stringify({ jsonrpc: '2.0', id, result: {} })}\n`);
}
