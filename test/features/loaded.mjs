// Runs a script with `createHost` in scope, then prints the source files of all that the package has loaded.
import { existsSync, readFileSync } from 'node:fs';
import { Session } from 'node:inspector';
import { createHost } from '../../dist/entries/index.js';

const [options, script] = process.argv.slice(2);
const host = createHost(JSON.parse(options));
const AsyncFunction = (async () => {}).constructor;
await new AsyncFunction('host', script)(host);
await host.stop();

const sources = [];
const session = new Session();
session.connect();
session.on('Debugger.scriptParsed', ({ params: { url } }) => {
  const map = url.startsWith('file:') && new URL(`${url}.map`);
  sources.push(...(map && existsSync(map) ? JSON.parse(readFileSync(map, 'utf8')).sources : [url]));
});
session.post('Debugger.enable');
console.log(JSON.stringify(sources));
