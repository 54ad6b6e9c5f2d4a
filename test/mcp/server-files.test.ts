import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { serverFiles } from '../../src/dialects/mcp/code/server-files.js';
import { shellWords } from '../../src/base/shell-word.js';
import { scratch } from '../support/extensions.js';

const tree = {
  'package.json': '{ "scripts": { "mcp": "tsc && NODE_ENV=x node server.js data", "loop": "npm run loop" } }',
  'server.js': `import './lib/a.js'; import 'installed'; require('./db.json'); fs.writeFileSync('db.json', ''); read('data')`,
  'lib/a.js': `import '../server.js'; import names from './names.json'`,
  'lib/names.json': '[]',
  'lib/unused.js': '',
  'db.json': '{}',
  'data/notes.js': '',
  'node_modules/installed/index.js': `require('./more.js')`,
  'node_modules/installed/more.js': '',
  'register.cjs': '',

  'ts/package.json': '{ "bin": { "ts": "src/main.ts" }, "scripts": { "start": "tsx watch src/main.ts" } }',
  'ts/deno.json': '{ "tasks": { "go": "deno run -A src/main.ts" } }',
  'ts/tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } }, }',
  'ts/src/main.ts':
    "import './view.js'; import '@/util'; import 'linked'; await import(`./tools/${name}.js`)",
  'ts/src/view.tsx': '',
  'ts/src/util.ts': '',
  'ts/src/tools/one.ts': '',
  'ts/src/tools/one.test.ts': '',
  'ts/src/other-server.ts': '',
  'ts/memory.json': '',
  'linked/package.json': '{ "exports": { ".": { "types": "./a.d.ts", "default": "./a.js" } } }',
  'linked/a.js': '',

  'server.py': 'import os, helper as h\nfrom data import nothing',
  'helper.py': '',
  'other.py': '',
  'py/pyproject.toml': '[project.scripts]\nweather = "weather.app:main"',
  'py/main.py': 'from weather.app import main',
  'py/src/weather/__init__.py': '',
  'py/src/weather/__main__.py': 'from .app import main',
  'py/src/weather/app.py': 'from .tools import (\n  rain,  # wet\n  SUN,\n)',
  'py/src/weather/tools/rain.py': 'from .. import units',
  'py/src/weather/units.py': '',
  'py/src/weather/unused.py': '',
  'py/.venv/bin/weather': '#!/x/.venv/bin/python3\nfrom weather.app import main',
  'py/.venv/bin/activate': '',
  'plugins.py': 'for name in names: importlib.import_module(f"plugged.{name}")',
  'plugged/one.py': '',

  'bin/run':
    '#!/usr/bin/env bash\n# node other.js\nDIR="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\n. "$DIR/env.sh"\nexec node "$DIR/../server.js" "$@"',
  'bin/env.sh': '',
  'bin/py.sh':
    'cd "$(dirname "$0")/../py" || exit 1\nsource .venv/bin/activate\npython \\\n main.py 2>/tmp/log',
  'target/server': '\x7fELF\0',
};
const js = ['lib/a.js', 'lib/names.json', 'server.js'];
const ts = ['linked/a.js', 'ts/src/main.ts', 'ts/src/tools/one.ts', 'ts/src/util.ts', 'ts/src/view.tsx'];
const py = ['helper.py', 'server.py'];
const weather = ['__init__.py', 'app.py', 'tools/rain.py', 'units.py'].map(
  (name) => `py/src/weather/${name}`,
);

async function filesOf(line, { cwd = '.', env = {}, more = {} } = {}) {
  const project = scratch();
  for (const [name, text] of Object.entries({ ...tree, ...more })) {
    mkdirSync(dirname(join(project, name)), { recursive: true });
    writeFileSync(join(project, name), text);
  }
  symlinkSync(join(project, 'linked'), join(project, 'node_modules/linked'), 'junction');
  const [command, ...args] = shellWords(line);
  const files = await serverFiles({ kind: 'local', command, args, env, cwd: join(project, cwd), watch: [] });
  return files.map((path) => relative(project, path));
}

test.each([
  ['node server.js data other.py', js],
  ['/usr/bin/node --no-warnings -r ./register.cjs --env-file .env server', ['register.cjs', ...js]],
  ['cmd /c node.exe server.js', js],
  ['env A=1 node server.js', js],
  ['npm run --silent mcp', js],
  ['bun run mcp', js],
  ['node not-yet.js', ['not-yet.js']],
  ['node node_modules/installed/index.js', ['node_modules/installed/index.js']],
  ['tsx ts/src/main.ts ts', ts],
  ['npx -y tsx@4 --tsconfig ts/tsconfig.json ts/src/main.ts', ts],
  ['npx ./ts', ts],
  ['npm start --prefix ts', ts],
  ['pnpm -C ts exec tsx src/main.ts', ts],
  ['bun run --cwd ts src/main.ts', ts],
  ['deno run --allow-read=. --config ts/deno.json ts/src/main.ts', ts],
  ['deno task --cwd ts go', ts],
  ['python3.12 -u server.py data', py],
  ['.venv/bin/python -m server', py],
  ['uv run --with mcp[cli] mcp run server.py:app', py],
  ['python plugins.py', ['plugged/one.py', 'plugins.py']],
  ['uv --directory py run main.py', ['py/main.py', ...weather]],
  ['uv run --directory=py weather', weather],
  ['uv run --project py python -m weather', ['py/src/weather/__main__.py', ...weather]],
  ['poetry -C py run weather', weather],
  ['py/.venv/bin/weather', ['py/.venv/bin/weather', ...weather]],
  ['./bin/run', ['bin/env.sh', 'bin/run', ...js]],
  ['bash bin/py.sh', ['bin/py.sh', 'py/main.py', ...weather]],
  ['sh -lc "cd ts && npx tsx src/main.ts"', ts],
  ['./target/server data server.js', ['target/server']],
  ['npx -y @modelcontextprotocol/server-filesystem . server.js', []],
  ['uvx mcp-server-git --repository .', []],
  ['/usr/bin/docker run -v ./data:/data image node server.js', []],
  ['deno run -A npm:server data', []],
  ['node -e "1" server.js', []],
  ['npm run loop', []],
])('%s', async (line, expected) => {
  expect(await filesOf(line)).toEqual(expected.toSorted());
});

test("heeds the entry's folder and its PYTHONPATH", async () => {
  expect(await filesOf('python -m weather.app', { cwd: 'data', env: { PYTHONPATH: '../py/src' } })).toEqual(
    weather,
  );
});

test.each([
  ['another of its files writes it', `writeFileSync(join(here, 'db.json'), text)`, '', false],
  ['it is replaced by a rename', `await rename(draft, new URL('db.json', base))`, '', false],
  ['a library writes it', `await JSONFilePreset('state/db.json', {})`, '', false],
  ['it writes files by computed names', 'writeFile(`state/${name}.json`, text)', '', false],
  ['it is an argument', 'writeFile(process.argv[2], text)', '--db=state/db.json', false],
  ['its folder is an argument', '', 'state', false],
  ['the whole project is an argument', '', '.', true],
  ['it writes only another file', `writeFile('log.json', text)`, '', true],
  ['it only names the file', `process.stderr.write('see db.json')`, '', true],
])('whether an imported JSON file is code when %s', async (_, store, argument, isCode) => {
  const more = {
    'main.js': `import db from './state/db.json'; import './store.js'`,
    'store.js': store,
    'state/db.json': '{}',
  };
  const code = ['main.js', ...(isCode ? ['state/db.json'] : []), 'store.js'];
  expect(await filesOf(`node main.js ${argument}`, { more })).toEqual(code);
});
