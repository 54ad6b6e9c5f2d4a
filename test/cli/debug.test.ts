import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { PausableClock } from '../../src/cli/debug/pausable-clock.js';
import { SimulatedClock } from '../../src/testing/clock.js';
import { manifest, writeFiles } from '../catalog/catalogs.js';
import { onInput, plainExtension, scratch, sdkExtension } from '../support/extensions.js';
import { terminal } from './pillion.js';

/** All that a compiler removes, adds or moves stands above the lines that matter. */
const HELPER = `import type {
  Stats,
} from 'node:fs';
interface Shape {
  size: Stats;
}
export enum Mood {
  Calm,
  Cross,
}
export class Judge {
  private count: number = 0;
  constructor(
    private readonly tag: string,
  ) {}
  judge<T extends string>(text: T, _shape?: Shape): string {
    const verdict = text + this.tag; // BREAK
    if (text === 'throw') throw new Error('thrown on purpose'); // THROW
    return verdict;
  }
}
`;
const NATIVE = `import {
  serve,
} from 'pillion/sdk';
import { Judge } from './helper.ts';
type Input = {
  text: string;
};
serve({ name: 'typed', version: '1', intercept: {
  'input.receive': ({ text }: Input) => {
    const judged = new Judge('-1').judge(text); // CALL
    return { decision: 'replace', replacement: { text: judged } };
  },
} });
`;
const OPENCLAW = `import type {
  OpenClawPluginApi,
} from 'openclaw/plugin-sdk';
import { Judge } from './helper.js';
export default function register(api: OpenClawPluginApi) {
  api.registerTool({ name: 'judge', description: 'Judges', parameters: { type: 'object' },
    async execute(_id: string, { text }: { text: string }) {
      const judged = new Judge('-1').judge(text); // CALL
      return { content: [{ type: 'text', text: judged }] };
    },
  });
}
`;
const formats = {
  'pillion/typescript': {
    target: 'input.receive',
    'index.ts': NATIVE,
    'pillion.json': manifest('typed', {
      args: ['--import', 'pillion/typescript', 'index.ts'],
      intercepts: ['input.receive'],
    }),
  },
  'an OpenClaw plugin': {
    target: 'tools/judge',
    'index.ts': OPENCLAW,
    'openclaw.plugin.json': { id: 'typed', configSchema: { type: 'object' } },
    'package.json': { name: 'typed', openclaw: { extensions: ['./index.ts'] } },
  },
};

const lineOf = (source, mark) => source.split('\n').findIndex((line) => line.endsWith(mark)) + 1;
const CALL_MS = 1_000;

/** As an editor does: it asks the port for a target, and speaks the inspector protocol with that. */
async function attach(port) {
  const [response] = await once(get(`http://127.0.0.1:${port}/json/list`, { agent: false }), 'response');
  const [{ webSocketDebuggerUrl }] = await json(response);
  expect(webSocketDebuggerUrl).toContain(`127.0.0.1:${port}/`);
  const socket = new WebSocket(webSocketDebuggerUrl);
  onTestFinished(() => socket.terminate());
  const scripts = [];
  socket.on('message', (data: Buffer) => {
    const { id, method, params, result } = JSON.parse(data.toString());
    if (method === 'Debugger.scriptParsed') scripts.push(params);
    socket.emit(method ?? `answer ${id}`, params ?? result);
  });
  await once(socket, 'open');
  let id = 0;
  const next = async (event) => (await once(socket, event))[0];
  const send = (method, params = {}) => (
    socket.send(JSON.stringify({ id: ++id, method, params })),
    next(`answer ${id}`)
  );
  await send('Debugger.enable');
  const breakAt = async (file, line) =>
    (
      await send('Debugger.setBreakpointByUrl', { urlRegex: `typed/${file}$`, lineNumber: line - 1 })
    ).locations.map(({ lineNumber }) => lineNumber + 1);
  return { send, next, breakAt, scripts };
}

test.each(Object.keys(formats))(
  'with %s, breakpoints and stack traces go by the lines of the source',
  async (format) => {
    const { target, ...files } = formats[format];
    const folder = writeFiles(join(scratch(), 'typed'), { ...files, 'helper.ts': HELPER });
    const [breakLine, callLine] = [lineOf(HELPER, 'BREAK'), lineOf(files['index.ts'], 'CALL')];
    const dev = terminal().start([
      'dev',
      folder,
      '--no-inspect',
      '--debug-port',
      '0',
      '--call-ms',
      String(CALL_MS),
    ]);
    const call = (text) => dev.child.stdin.write(`${target} ${JSON.stringify({ text })}\n`);
    const [, port] = await dev.until(/Debugger 127\.0\.0\.1:(\d+)/);
    await dev.until(/Watching/);

    call('throw');
    await dev.until(new RegExp(`helper\\.ts:${lineOf(HELPER, 'THROW')}:[^]*index\\.ts:${callLine}:`));

    const first = await attach(port);
    const { sourceMapURL } = first.scripts.find(({ url }) => url.endsWith('typed/helper.ts'));
    expect(JSON.parse(atob(sourceMapURL.split(',')[1])).sourcesContent).toEqual([HELPER]);
    expect(await first.breakAt('helper.ts', breakLine)).toEqual([breakLine]);
    call('held');
    const { callFrames } = await first.next('Debugger.paused');
    expect(callFrames.slice(0, 2).map(({ location }) => location.lineNumber + 1)).toEqual([
      breakLine,
      callLine,
    ]);
    // The passing of time is what is tested.
    await delay(CALL_MS * 1.3);
    await first.send('Debugger.resume');
    expect((await dev.until(/held-1|CALL_TIMEOUT/))[0]).toBe('held-1');
  },
);

test('each extension keeps its port through a broken edit, a reload and a crash', async () => {
  const exits = `intercept: { 'input.receive': () => process.exit(3) }`;
  const one = sdkExtension('one', exits, { runtime: onInput });
  const command = join(scratch(), 'node-22');
  symlinkSync(process.execPath, command);
  const two = plainExtension('two', '', { runtime: { command } });
  const wrapped = plainExtension('wrapped', '', { runtime: { command: 'env', args: ['node', 'index.mjs'] } });
  const dev = terminal().start([
    'dev',
    one.path,
    two.path,
    wrapped.path,
    '--no-inspect',
    '--debug-port',
    '0',
  ]);
  const [greeting] = await dev.until(/[^]*Watching/);
  expect(greeting).toContain('"wrapped" runs env');
  const portOf = (name) => new RegExp(`Debugger 127.0.0.1:(\\d+) \\(${name}\\)`).exec(greeting)[1];
  const visit = async (name) => {
    const session = await attach(portOf(name));
    const valueOf = async (expression) =>
      (await session.send('Runtime.evaluate', { expression })).result.value;
    expect(await valueOf('process.argv[1]')).toContain(`/${name}/`);
    return { ...session, pid: await valueOf('process.pid'), closed: session.next('close') };
  };
  const [first, other] = [await visit('one'), await visit('two')];

  one.edit(exits, 'throw new Error("broken");');
  await dev.until(/rolled back/);
  expect((await visit('one')).pid).toBe(first.pid);

  one.edit(exits, '// repaired');
  await first.closed;
  const second = await visit('one');
  expect(second.pid).not.toBe(first.pid);

  dev.child.stdin.write('input.receive {"text":""}\n');
  await dev.until(/restarted one/);
  const third = await visit('one');
  expect(third.pid).not.toBe(second.pid);
  expect((await visit('two')).pid).toBe(other.pid);

  const paused = third.next('Debugger.paused');
  void third.send('Runtime.evaluate', { expression: 'debugger' });
  await paused;
  dev.child.kill('SIGINT');
  const { code, stderr } = await dev.ended;
  expect(code).toBe(130);
  expect(stderr).not.toMatch(/ws:\/\/|Debugger attached|Waiting for the debugger/);
});

test('a port that is taken, a sandbox and sleep are refused', async () => {
  const taken = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void taken.close());
  await once(taken, 'listening');
  const { run } = terminal();
  expect((await run('dev', '--debug-port', String(taken.address().port))).stderr).toMatch(
    /EADDRINUSE[^]*--debug-port/,
  );
  expect((await run('dev', '--debug', '--sandbox')).stderr).toContain('cannot reach into a sandbox');
  expect((await run('dev', '--debug', '--on-demand')).stderr).toContain('loses its debugger');
});

test('no time passes for a paused clock, until the last reason is withdrawn', async () => {
  const real = new SimulatedClock();
  const clock = new PausableClock(real);
  const [one, other, fired] = [{}, {}, []];
  clock.setTimeout(() => fired.push('before'), 100);
  await real.advance(60);
  clock.pause(one);
  clock.pause(other);
  clock.setTimeout(() => fired.push('during'), 50);
  clock.clearTimeout(clock.setTimeout(() => fired.push('cleared'), 1));
  clock.resume(one);
  await real.advance(3_600_000);
  expect([clock.now(), fired]).toEqual([60, []]);
  clock.resume(other);
  await real.advance(40);
  expect(fired).toEqual(['before']);
  await real.advance(10);
  expect([clock.now(), fired]).toEqual([110, ['before', 'during']]);
});
