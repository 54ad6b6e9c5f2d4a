// The server that the suite tests: `pillion serve`, in front of a config file that names the fixture.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { cli } from './suite.mjs';

export async function startServe(isStateless) {
  const home = mkdtempSync(join(tmpdir(), 'pillion-conformance-'));
  const config = join(home, '.mcp.json');
  const args = [join(import.meta.dirname, 'fixture.mjs'), isStateless ? 'reject' : 'serve'];
  const fixture = { command: process.execPath, args, prefix: false, required: true };
  writeFileSync(config, JSON.stringify({ mcpServers: { fixture } }));

  const token = randomUUID();
  const child = spawn(process.execPath, [cli, 'serve', config, '--http', '--port', '0', '--home', home], {
    env: { ...process.env, PILLION_TOKEN: token, NO_COLOR: '1' },
  });
  const exited = once(child, 'exit');
  const said = [];
  const address = await new Promise((resolve, reject) => {
    createInterface(child.stderr).on('line', (line) => {
      said.push(line);
      if (line.startsWith('Serving ')) resolve(line.slice('Serving '.length));
    });
    void exited.then(() => reject(new Error(`pillion serve has ended:\n${said.join('\n')}`)));
  });
  return {
    // The suite sends no header of ours.
    url: `${address}/${token}`,
    async stop() {
      child.kill('SIGINT');
      await exited;
      rmSync(home, { recursive: true });
    },
  };
}
