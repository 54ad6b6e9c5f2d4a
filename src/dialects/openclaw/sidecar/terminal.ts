import { AsyncLocalStorage } from 'node:async_hooks';
import { Console } from 'node:console';
import { Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';

/** Where the output of one command goes, and how it ends itself. */
export interface Terminal {
  stdout(text: string): unknown;
  stderr(text: string): unknown;
  exit(code: number): never;
}

interface Use {
  terminal: Terminal | undefined;
  /** A character may be split between two writes. */
  readonly decoders: Record<'stdout' | 'stderr', StringDecoder>;
}

const current = new AsyncLocalStorage<Use>();
let isDiverted = false;

/** Runs a command that believes it has the process to itself. Other work, at the same time, prints and exits as ever. */
export async function inTerminal(terminal: Terminal, run: () => Promise<unknown>): Promise<void> {
  if (!isDiverted) divert();
  isDiverted = true;
  const use: Use = { terminal, decoders: { stdout: new StringDecoder(), stderr: new StringDecoder() } };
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
        const use = current.getStore();
        if (use?.terminal) use.terminal[name](use.decoders[name].write(chunk));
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
