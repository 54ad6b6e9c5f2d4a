// Writes ./fixture with a built copy of the first release: node test/released/write-home.mjs <its folder>
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const release = resolve(process.argv[2]);
const entry = (name) => import(pathToFileURL(join(release, 'dist/entries', `${name}.js`)));
const [{ createHost }, { createCatalog }, { record }] = await Promise.all(
  ['index', 'catalog', 'inspect'].map(entry),
);

const root = realpathSync(mkdtempSync(join(tmpdir(), 'pillion-')));
function write(path, text) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), text);
}
function extension(folder, name) {
  const runtime = { command: 'node', args: ['index.mjs'], capabilities: ['state'] };
  write(
    `${folder}/pillion.json`,
    JSON.stringify({ name, version: '1.0.0', runtime, contributes: { tools: [name] } }),
  );
  write(
    `${folder}/index.mjs`,
    `import { serve } from 'pillion/sdk';

const run = async ({ value }, { state }) => {
  if (value) await state.set('value', value);
  return (await state.get('value')) ?? 'nothing';
};
serve({
  name: '${name}',
  version: '1.0.0',
  state: { version: 2 },
  tools: { ${name}: { description: 'Stores a value.', input: { type: 'object' }, run } },
});
`,
  );
  return join(root, folder);
}
write('plugin/openclaw.plugin.json', JSON.stringify({ id: 'plugin', configSchema: { type: 'object' } }));
write(
  'plugin/index.mjs',
  `import { existsSync, readFileSync, writeFileSync } from 'node:fs';

export default (api) => {
  const file = api.runtime.state.resolveStateDir() + '/value.txt';
  const execute = async (_, { value }) => {
    if (value) writeFileSync(file, value);
    return { content: [{ type: 'text', text: existsSync(file) ? readFileSync(file, 'utf8') : 'nothing' }] };
  };
  api.registerTool({ name: 'plugin', description: 'Stores a value.', parameters: { type: 'object' }, execute });
};
`,
);
write('workspace/plan.txt', 'first\n');
mkdirSync(join(root, 'node_modules'));
symlinkSync(release, join(root, 'node_modules/pillion'));

process.env.PILLION_HOME = join(root, 'homes');
extension('bundled/unwanted', 'unwanted');
extension('workspace/.pillion/extensions/project', 'project');
const catalog = createCatalog({
  workspaceRoot: join(root, 'workspace'),
  folders: { bundled: join(root, 'bundled') },
});
await (await catalog.prepareInstall(extension('sources/installed', 'installed'))).commit();
await (await catalog.prepareInstall(extension('sources/linked', 'linked'), { link: true })).commit();
await (await catalog.prepareEnable('project')).commit();
await catalog.disable('unwanted');

const host = createHost({
  extensions: [extension('listed', 'listed'), join(root, 'plugin')],
  catalog,
  audit: true,
  timeouts: { graceMs: 30_000 },
});
const recording = record(host);
await host.start();
for (const id of ['installed', 'linked', 'project', 'listed', 'plugin'])
  await host.invoke('tools', id, { value: `${id} 1` });
await host.workspace.checkpoint({ label: 'before' });
await host.invoke('tools', 'installed', { value: 'installed 2' });
await host.workspace.write('plan.txt', 'second\n');
await host.workspace.write('new.txt', 'new\n');
await host.reload({ force: ['listed'] });
await host.stop();
await recording.saveTrace(join(root, 'trace.ndjson'));

const checkpoints = join(root, 'homes/default/checkpoints');
renameSync(join(checkpoints, readdirSync(checkpoints)[0]), join(checkpoints, 'WORKSPACE'));
for (const path of ['node_modules', 'homes/default/openclaw/.cache'])
  rmSync(join(root, path), { recursive: true, force: true });
for (const path of ['homes/default/catalog.json', 'trace.ndjson'])
  write(path, readFileSync(join(root, path), 'utf8').replaceAll(root, '/ROOT'));
const target = join(import.meta.dirname, 'fixture');
rmSync(target, { recursive: true, force: true });
cpSync(root, target, { recursive: true });
rmSync(root, { recursive: true });
