import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { filter, firstValueFrom, ReplaySubject, skip } from 'rxjs';
import type { HookPoints, StandardHooks } from '../../src/entries/contract.js';
import { createProcessLauncher, type HostOptions } from '../../src/entries/index.js';
import { plainExtension, type TestExtension } from '../support/extensions.js';
import { testHost } from '../support/hosts.js';

// oxlint-disable-next-line no-explicit-any -- frames are whatever a test makes them
export type Loose = any;

export interface PuppetOptions {
  /** Joins the manifest's `runtime`. */
  readonly runtime?: object;
  /** Joins the manifest's top level. */
  readonly top?: object;
  /** Joins the initialize result. */
  readonly hello?: Record<string, Loose>;
  /** By method. What a handler returns is the result, and `undefined` is no answer. */
  readonly on?: Record<string, (params: Loose, frame: Loose) => unknown>;
}

/**
 * A plain v2 sidecar that lives in the test, behind the host's `launcher` option: the test sees every
 * frame and writes every byte. What depends on an operating system's pipes is tested with real processes.
 */
export class Puppet {
  readonly extension: TestExtension;
  /** All that the host has sent. */
  readonly frames: Loose[] = [];
  readonly on: NonNullable<PuppetOptions['on']>;
  stdin = new PassThrough();
  stdout = new PassThrough();
  stderr = new PassThrough();
  exit: (code: number) => void = () => {};
  readonly #frames$ = new ReplaySubject<Loose>();
  #lastId = 0;

  constructor(
    readonly name: string,
    { runtime, top, hello = {}, on }: PuppetOptions = {},
  ) {
    this.extension = plainExtension(name, '', { runtime, top });
    this.on = {
      'extension/initialize': () => ({
        protocolVersion: '2',
        name,
        version: '1.0.0',
        stateSchemaVersion: 0,
        ...hello,
      }),
      'extension/intercept': () => ({ decision: 'continue' }),
      'extension/provider/catalog': () => ({ providers: hello.providers ?? [] }),
      'extension/provider/stream/open': () => ({ accepted: true }),
      'extension/provider/stream/cancel': () => ({ cancelled: true }),
      'extension/shutdown': () => ({ accepted: true }),
      ...on,
    };
  }

  /** Sets how it answers intercepts from now on. */
  answers(answer: object | undefined | ((params: Loose, frame: Loose) => unknown)) {
    this.on['extension/intercept'] = typeof answer === 'function' ? (answer as never) : () => answer;
    return this;
  }

  write(text: string | Buffer) {
    return this.stdout.writableEnded || this.stdout.write(text);
  }

  send(frame: object) {
    return this.write(`${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);
  }

  /** Resolves to the host's whole answer. */
  request(method: string, params?: unknown) {
    const id = `own-${++this.#lastId}`;
    this.send({ id, method, params });
    return this.got((frame) => frame.id === id);
  }

  /** The `index`th frame from the host, past or future, that has this method or passes this test. */
  got(what: string | ((frame: Loose) => unknown), index = 0) {
    const matches = (frame) => (typeof what === 'string' ? frame.method === what : !!what(frame));
    return firstValueFrom(this.#frames$.pipe(filter(matches), skip(index)));
  }

  paramsOf(method: string) {
    return this.frames.filter((frame) => frame.method === method).map(({ params }) => params);
  }

  /** Resolves when the host has read all that was written, and its replies have arrived. */
  async roundTrip() {
    await this.request('host/content/read', { contentRef: 'none', offset: 0 });
  }

  launch() {
    const pipes = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() };
    Object.assign(this, pipes);
    const exited = new Promise<{ code: number }>((resolve) => {
      this.exit = (code) => {
        pipes.stdout.end();
        pipes.stderr.end();
        resolve({ code });
      };
    });
    const { exit } = this;
    const handle = async (frame) => {
      this.frames.push(frame);
      this.#frames$.next(frame);
      const result = await this.on[frame.method]?.(frame.params, frame);
      if (frame.id === undefined || result === undefined || pipes.stdout.writableEnded) return;
      pipes.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', id: frame.id, result })}\n`);
    };
    createInterface({ input: pipes.stdin })
      .on('line', (line) => void handle(JSON.parse(line)))
      .on('close', () => exit(0));
    return { ...pipes, exited, kill: () => exit(137) };
  }
}

type Options<Hooks extends HookPoints> = Omit<HostOptions<Hooks>, 'extensions'>;

/** A host that is not started yet. Extensions that are not puppets get real processes. */
export function puppetHost<Hooks extends HookPoints = StandardHooks>(
  listed: (Puppet | TestExtension)[],
  options: Options<Hooks> = {},
) {
  const real = createProcessLauncher();
  const puppets = listed.filter((item) => item instanceof Puppet);
  const made = testHost<Hooks>(
    listed.map((item) => (item instanceof Puppet ? item.extension : item)),
    { launcher: (spec) => puppets.find(({ name }) => name === spec.id)?.launch() ?? real(spec), ...options },
  );
  return {
    ...made,
    warnings: () => made.events.flatMap((event) => (event.type === 'warning' ? [event.error] : [])),
    logs: () => made.events.filter((event) => event.type === 'log'),
  };
}

export async function started<Hooks extends HookPoints = StandardHooks>(
  listed: (Puppet | TestExtension)[],
  options: Options<Hooks> = {},
) {
  const made = puppetHost(listed, options);
  const { failed } = await made.host.start();
  if (failed[0]) throw new Error(failed[0].error.message);
  return made;
}

/** A required puppet at `input.receive`. */
export function guardPuppet({ runtime, ...options }: PuppetOptions = {}, name = 'guard') {
  return new Puppet(name, {
    runtime: { intercepts: ['input.receive'], required: true, ...runtime },
    ...options,
  });
}

/** Lets all happen that can without time passing. For showing that something has not. */
export async function settle() {
  for (let turn = 0; turn < 5; turn++) await nextTurn();
}
