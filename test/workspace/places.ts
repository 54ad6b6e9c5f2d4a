import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs, { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { scratch } from '../support/extensions.js';
import { testHost } from '../support/hosts.js';

/** A workspace with these files, a home and a lease folder, and the ways to put hosts on them. */
export function place(files: Record<string, string | Uint8Array> = {}) {
  const around = scratch();
  const [root, home, leaseFolder] = ['root', 'home', 'leases'].map((name) => join(around, name));
  const put = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  };
  mkdirSync(root);
  for (const [path, content] of Object.entries(files)) put(path, content);
  const options = { workspaceRoot: root, home, workspace: { leaseFolder } };

  return {
    around,
    root,
    home,
    leaseFolder,
    /** Writes as an editor does, past the host. */
    put,
    text: (path: string) => readFileSync(join(root, path), 'utf8'),
    tree: () => treeOf(root),
    /** The folder that stands for the lease while it is held. */
    lock: () =>
      join(
        leaseFolder,
        readdirSync(leaseFolder).find((name) => name.endsWith('.lock'))!,
        'held',
      ),
    host: (workspace = {}, extensions = [], more = {}) => {
      const made = testHost(extensions, { ...options, workspace: { leaseFolder, ...workspace }, ...more });
      const all = (type: string) => made.events.filter((event) => event.type === type);
      return { ...made, all, workspace: made.host.workspace };
    },
    /** A host in a process of its own, from the built package. `code` has `host`, `workspace` and `told()`. */
    process: (code: string, more = {}, env = {}) => hostProcess(around, code, { ...options, ...more }, env),
  };
}

/** Everything in a folder: kinds, modes and contents. */
export function treeOf(folder: string, prefix = ''): Record<string, string> {
  const entries = readdirSync(folder).flatMap((name) => {
    const path = join(folder, name);
    const stats = lstatSync(path);
    if (stats.isDirectory())
      return [[prefix + name, 'folder'], ...Object.entries(treeOf(path, `${prefix}${name}/`))];
    if (stats.isSymbolicLink()) return [[prefix + name, `-> ${readlinkSync(path)}`]];
    return [[prefix + name, `${(stats.mode & 0o777).toString(8)} ${readFileSync(path, 'latin1')}`]];
  });
  return Object.fromEntries(entries);
}

function hostProcess(cwd: string, code: string, options: object, env: object) {
  const source = `
    import fs from 'node:fs';
    import { once } from 'node:events';
    import { syncBuiltinESMExports } from 'node:module';
    import { createHost } from 'pillion';
    const host = createHost({ extensions: [], ...${JSON.stringify(options)} });
    const { workspace } = host;
    const told = () => once(process.stdin, 'data').then(() => process.stdin.destroy());
    /** Sends itself the signal just before it puts the file of that name in place. */
    function signalBefore(name, signal) {
      const { renameSync } = fs;
      fs.renameSync = (from, to) => {
        if (to.replaceAll('\\\\', '/').endsWith(name)) { fs.writeSync(1, 'at ' + name + '\\n'); process.kill(process.pid, signal); }
        return renameSync(from, to);
      };
      syncBuiltinESMExports();
    }
    ${code}`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', source], {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  // Windows tells of a process that was killed only by its exit code.
  const ended = once(child, 'close').then(([exitCode, signal]) =>
    exitCode === 1 && process.platform === 'win32' ? 'SIGKILL' : (exitCode ?? signal),
  );
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const kill = () => (child.kill('SIGKILL'), ended);
  onTestFinished(() => kill().then(() => {}));
  return {
    child,
    ended,
    kill,
    line: async () => (await lines.next()).value,
    tell: () => child.stdin.write('\n'),
  };
}

/** Runs `meddle` just before the next call of that function of `node:fs`, with its arguments. */
export function meddleOnce(name: string, meddle: (...args) => void) {
  const real = fs[name];
  const use = (it) => {
    fs[name] = it;
    syncBuiltinESMExports();
  };
  onTestFinished(() => use(real));
  use((...args) => (use(real), meddle(...args), real(...args)));
}

export const codeOf = (work: Promise<unknown>) =>
  work.then(
    () => 'ok',
    (error) => error.code,
  );
