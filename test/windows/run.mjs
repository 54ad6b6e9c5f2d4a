// npm run test:windows [-- vitest's arguments]: the process and install tests, on Windows' Node under Wine.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { cache, env, missingPrograms, node, setUp, stopWine, tree } from './wine.mjs';

const missing = missingPrograms();
if (missing.length > 0) {
  console.error(missing.join('\n'));
  process.exit(1);
}

process.on('exit', stopWine);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
setUp();

// Under Wine, Node cannot write to a Unix pipe.
const log = join(cache, 'output.log');
const output = openSync(log, 'w');
const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/windows/vitest.config.ts'];
const tests = spawn('nice', ['wine', node, ...vitest, ...process.argv.slice(2)], {
  cwd: tree,
  env,
  stdio: ['ignore', output, output],
});
const tail = spawn('tail', ['-n', '+1', '-f', `--pid=${tests.pid}`, log]);
tail.stdout.on('data', (chunk) => {
  process.stdout.write(chunk);
  // Its programs would wait for it forever.
  if (chunk.includes('wineserver crashed')) tests.kill('SIGKILL');
});
const [[code]] = await Promise.all([once(tests, 'exit'), once(tail, 'close')]);
process.exitCode = code ?? 1;
