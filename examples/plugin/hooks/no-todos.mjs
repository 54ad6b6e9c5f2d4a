import { readFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';

const { transcript_path: path, stop_hook_active: isRepeat } = await json(process.stdin);
const { message } = JSON.parse(readFileSync(path, 'utf8').trim().split('\n').at(-1));
if (!isRepeat && message.content[0].text.includes('TODO'))
  console.log(JSON.stringify({ decision: 'block', reason: 'Finish what is left.' }));
