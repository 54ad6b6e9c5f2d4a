// The relay: an MCP server on stdio that stands for a remote one.
import { ReadBuffer } from '@modelcontextprotocol/client';
import { setTimeout as sleep } from 'node:timers/promises';
import { Response } from 'undici';
import { SETTINGS_VARIABLE, type RelaySettings } from '../remote/relay-wire.js';
import { Relay } from './relay.js';

/** For ending the session and storing a refreshed token, once the host has gone. */
const FAREWELL_MS = 2000;

const settings = JSON.parse(process.env[SETTINGS_VARIABLE] ?? 'null') as RelaySettings | null;
if (!settings) throw new Error('This program is started by a Pillion host, for a remote MCP server.');
// A headers helper has no need of them.
delete process.env[SETTINGS_VARIABLE];

// The official client knows a response by its class, so that of our fetch has to be the global one.
Object.assign(globalThis, { Response });

const relay = new Relay(settings, (line) => void process.stdout.write(line));
const input = new ReadBuffer();

function stop(): void {
  void Promise.race([relay.close(), sleep(FAREWELL_MS)]).finally(() => process.exit(0));
}

process.stdin.on('data', (chunk: Buffer) => {
  input.append(chunk);
  for (let message = input.readMessage(); message; message = input.readMessage()) relay.receive(message);
});
process.stdin.on('end', stop);
process.stdout.on('error', stop);
process.on('SIGTERM', stop);
