import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { interleave } from './measure.mjs';

const repository = resolve(import.meta.dirname, '..');
const MCP = '@modelcontextprotocol/client';
const CREATE =
  "import { createHost } from 'pillion'; const host = createHost({ extensions: [], home: 'home' });";

/** Each sample is a new Node process, in a project that has installed the packed package. */
export default async function* load() {
  const project = mkdtempSync(join(tmpdir(), 'pillion-bench-'));
  try {
    install(project);
    const [baseline, created, started] = await interleave(24, [
      importTime(project, 'mcp', `import '${MCP}'; import '${MCP}/stdio';`),
      importTime(project, 'create', CREATE),
      importTime(project, 'start', `${CREATE} await host.start();`),
    ]);
    yield { work: 'Import and create a host', unit: 'ms', subject: created, baseline };
    yield { work: 'The same, and start it with no extension', unit: 'ms', subject: started, baseline };
  } finally {
    rmSync(project, { recursive: true });
  }
}

function install(project) {
  const manifestIn = (folder) => JSON.parse(readFileSync(join(repository, folder, 'package.json'), 'utf8'));
  const { name, version } = manifestIn('.');
  const npm = (cwd, ...args) => execFileSync('npm', args, { cwd, stdio: ['ignore', 'ignore', 'pipe'] });
  npm(repository, 'pack', '--pack-destination', project);
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  const packages = [`./${name}-${version}.tgz`, `${MCP}@${manifestIn(`node_modules/${MCP}`).version}`];
  npm(project, 'install', '--prefer-offline', '--no-audit', '--no-fund', ...packages);
}

/** A job that times the import of a module with this source, and so leaves out Node's own start. */
function importTime(project, name, source) {
  writeFileSync(join(project, `${name}.mjs`), source);
  writeFileSync(
    join(project, `time-${name}.mjs`),
    `const began = performance.now();
    await import('./${name}.mjs');
    const elapsed = performance.now() - began;
    process.stdout.write(String(elapsed), () => process.exit());`,
  );
  return () => [Number(execFileSync(process.execPath, [`time-${name}.mjs`], { cwd: project }))];
}
