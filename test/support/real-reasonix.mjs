import { execFile, spawn, spawnSync } from 'node:child_process';
import { chmod, copyFile, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { build } from 'esbuild';

/** The program itself, not its npm launcher, so that a test can signal it. Absent on other platforms. */
export const reasonixProgram = (() => {
  try {
    return createRequire(import.meta.url).resolve(
      `@reasonix/cli-${process.platform}-${process.arch}/bin/reasonix`,
    );
  } catch {
    return undefined;
  }
})();

const withoutNetwork = spawnSync('unshare', ['-n', 'true']).status === 0 ? ['unshare', '-n'] : [];

const config = (model) => `default_model = "${model}"

[telemetry]
cli_metrics = "off"

[desktop]
check_updates = false
telemetry = false
metrics = false
`;

/** Reasonix in a temporary home, with the extensions of `folders` bundled and installed as the manual says. */
export async function installIntoReasonix(folders, model) {
  const home = await mkdtemp(join(tmpdir(), 'pillion-reasonix-'));
  const [reasonixHome, workspace] = ['.reasonix', 'workspace'].map((name) => join(home, name));
  await Promise.all([reasonixHome, workspace].map((path) => mkdir(path)));
  await writeFile(join(reasonixHome, 'config.toml'), config(model));
  const shipped = await Promise.all(
    folders.map((folder) => ship(folder, join(home, 'shipped', basename(folder)))),
  );

  const [command, ...prefix] = [...withoutNetwork, reasonixProgram];
  const options = {
    cwd: workspace,
    env: {
      PATH: `${dirname(process.execPath)}${delimiter}${process.env.PATH}`,
      HOME: home,
      REASONIX_HOME: reasonixHome,
      REASONIX_TELEMETRY: '0',
      DO_NOT_TRACK: '1',
      REASONIX_CREDENTIALS_STORE: 'file',
    },
  };
  for (const folder of shipped)
    await promisify(execFile)(command, [...prefix, 'plugin', 'install', folder, '--yes'], options);

  const children = [];
  function launch(...args) {
    const child = spawn(command, [...prefix, ...args], options);
    children.push({ child, closed: new Promise((resolve) => child.on('close', resolve)) });
    return children.at(-1);
  }

  return {
    workspace,
    shipped,
    launch,
    /** One turn. `meanwhile` gets the process. */
    async run(prompt, meanwhile = (_child) => {}) {
      const { child, closed } = launch('run', '--output-format', 'stream-json');
      child.stdin.end(prompt);
      meanwhile(child);
      const [stdout, stderr, code] = await Promise.all([text(child.stdout), text(child.stderr), closed]);
      if (code !== 0)
        throw new Error(`Reasonix exited with ${String(code)}: ${stderr}${stdout.slice(-2000)}`);
      const events = stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      return { events, result: events.at(-1).result };
    },
    async remove() {
      for (const { child } of children) child.kill('SIGKILL');
      await Promise.all(children.map(({ closed }) => closed));
      await rm(home, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

async function ship(folder, to) {
  const outfile = join(to, 'index.mjs');
  await build({
    entryPoints: [join(folder, 'index.mjs')],
    bundle: true,
    platform: 'node',
    format: 'esm',
    outfile,
  });
  await chmod(outfile, 0o755);
  await copyFile(join(folder, 'reasonix-plugin.json'), join(to, 'reasonix-plugin.json'));
  return to;
}
