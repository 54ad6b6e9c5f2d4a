import { text } from 'node:stream/consumers';

if ((await text(process.stdin)).includes('git push')) {
  console.error('Not today.');
  process.exitCode = 2;
}
