#!/usr/bin/env node
import { main } from '../cli/main.js';
import { flushOutput, tolerateClosedPipes } from '../cli/terminal.js';

tolerateClosedPipes();
const exitCode = await main(process.argv.slice(2));
await flushOutput();
// A module that was named with --contract may hold a timer or a connection open.
process.exit(exitCode);
