import { AsyncLocalStorage } from 'node:async_hooks';
import { Console } from 'node:console';
import { Writable } from 'node:stream';

/** Where the output of one command goes, and how it ends itself. */
export interface Terminal {
  stdout(text: string): unknown;
  stderr(text: string): unknown;
  exit(code: number): never;
}

const current = new AsyncLocalStorage<{ terminal: Terminal | undefined }>();
let isDiverted = false;

/** Runs a command that believes it has the process to itself. Other work, at the same time, prints and exits as ever. */
export async function inTerminal(terminal: Terminal, run: () => Promise<unknown>): Promise<void> {
  if (!isDiverted) divert();
  isDiverted = true;
  const use = { terminal: terminal as Terminal | undefined };
  try {
    await current.run(use, run);
  } finally {
    use.terminal = undefined;
  }
}

function divert(): void {
  const { stderr } = process;
  const exit = process.exit.bind(process);
  const stream = (name: 'stdout' | 'stderr') =>
    new Writable({
      write(chunk: Buffer, _encoding, done) {
        const terminal = current.getStore()?.terminal;
        if (terminal) terminal[name](chunk.toString());
        else stderr.write(chunk);
        done();
      },
    });
  const streams = { stdout: stream('stdout'), stderr: stream('stderr') };
  for (const [name, value] of Object.entries(streams))
    Object.defineProperty(process, name, { configurable: true, enumerable: true, get: () => value });
  Object.assign(console, new Console(streams));
  process.exit = (code) =>
    (current.getStore()?.terminal?.exit ?? exit)(Number(code ?? process.exitCode ?? 0));
}
