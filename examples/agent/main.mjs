import { constants } from 'node:os';
import { keepBusy } from './activity.mjs';
import { Chat } from './chat.mjs';
import { Demo } from './demo.mjs';
import { readFlags, usage } from './flags.mjs';
import { Playground } from './playground.mjs';
import { Terminal } from './terminal.mjs';
import { tour } from './tour.mjs';

const terminal = new Terminal();
const ending = new AbortController();
const { signal } = ending;

function end(code) {
  process.exitCode ??= code;
  ending.abort();
}

// Nothing ends the process outright: every way out passes the cleanup in `run`.
const endBy = (name) => () => end(128 + constants.signals[name]);
let onInterrupt = endBy('SIGINT');
process.on('SIGINT', () => onInterrupt());
process.on('SIGTERM', endBy('SIGTERM'));
process.on('SIGHUP', endBy('SIGHUP'));
process.stdout.on('error', () => end(1));

async function run({ chat: chatting, inspect: inspecting, endpoint, plugin: plugins }) {
  const playground = await Playground.create();
  let demo, inspector;
  try {
    await playground.fill();
    terminal.line(`Pillion's example agent, on a temporary copy in ${playground.extensions}`);
    demo = await Demo.create(playground, { terminal, signal, endpoint, plugins });
    // Stopping the host ends whatever waits for it.
    signal.addEventListener('abort', () => void demo.host.stop());
    if (inspecting) {
      const { inspect } = await import('pillion/inspect');
      // Payloads are not captured by default. The demo has no secrets in them, unless a person is typing.
      inspector = await inspect(demo.host, { payloads: !chatting });
      terminal.line(`Inspector: ${inspector.url}`, 'bold');
    }
    signal.throwIfAborted();

    if (chatting) {
      const chat = new Chat(demo, () => end(0));
      onInterrupt = () => chat.interrupt();
      return await chat.run();
    }
    await tour(demo);
    if (inspector) {
      onInterrupt = () => end(0);
      terminal.heading(`Running until Ctrl-C. Inspector: ${inspector.url}`);
      return await keepBusy(demo);
    }
    await demo.host.stop();
    terminal.heading('Every step came out as told, and every process has stopped.');
    terminal.line('Next: npm start -- --chat, or npm start -- --inspect');
  } finally {
    await demo?.host.stop();
    await playground.remove();
    await inspector?.close();
  }
}

let flags;
try {
  flags = readFlags();
} catch (error) {
  console.error(`${error.message}\n\n${usage}`);
  process.exit(2);
}

try {
  if (flags.help) console.log(usage);
  else await run(flags);
} catch (error) {
  if (signal.aborted) terminal.endRow();
  else {
    terminal.heading('The example failed.');
    terminal.error(error);
    process.exitCode = 1;
  }
}
