import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { assert, onTestFinished } from 'vitest';
import { parseFrame } from '../../src/protocol/rpc/envelope.js';
import { features as allFeatures } from '../../src/protocol/v2/features.js';
import { methods } from '../../src/protocol/v2/methods.js';
import { decode } from '../../src/base/validate.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));
/** But for `batch`, so that a test sees each chunk in a frame of its own. */
export const everyFeature = Object.keys(allFeatures).filter((feature) => feature !== 'batch');

/** What an extension's source may use besides `serve`. */
const prelude = `
import { serve, PillionError } from 'pillion/sdk';
const aborted = (signal) => new Promise((resolve) => signal.addEventListener('abort', resolve));
const forever = new Promise(() => {});
const block = (value) => ({ decision: 'block', reason: JSON.stringify(value) });
`;

/** The source of an extension with these options. */
export const extension = (options, before = '') =>
  `${prelude}${before}\nserve({ name: 'sample', version: '1.0.0', ${options} });`;

/** A Pillion host, by default with every feature, past the handshake with an extension of these options. */
export const pillionHost = (options, { before = '', ...settings } = {}) =>
  new ScriptedHost(extension(options, before), { features: everyFeature, ...settings }).start();

/** The same for a plain v2 host. */
export const plainHost = (options, { before = '', ...settings } = {}) =>
  new ScriptedHost(extension(options, before), settings).start();

/**
 * The host's end of the wire to a real process, moved by the test. Every frame of the extension is
 * decoded strictly, and the test fails if one is invalid or uses what was not negotiated.
 */
export class ScriptedHost {
  /** All that the extension has sent, each with its size in `bytes`. */
  frames = [];
  stderr = '';
  /** The extension's answer to `extension/initialize`. */
  introduction;
  /** Answers to the extension's requests, by method. One without is left for the test to answer. */
  serves;
  child;
  exited;

  #settings;
  #changes = new EventEmitter().setMaxListeners(0);
  #asked = new Map();
  #answers = new Map();
  #violations = [];
  #lastId = 0;
  #closed = false;

  constructor(source, settings = {}) {
    this.#settings = settings;
    this.serves = { ...settings.serves };
    const env = { PATH: process.env.PATH, REASONIX_PLUGIN_NAME: 'installed', ...settings.env };
    if (settings.features) env.PILLION_FEATURES = settings.features.join(',');
    this.child = spawn(process.execPath, ['--input-type=module', '--eval', source], { cwd: root, env });
    this.child.stdin.on('error', () => {});
    this.child.stderr.setEncoding('utf8').on('data', (text) => {
      this.stderr += text;
      this.#changes.emit('change');
    });
    createInterface(this.child.stdout).on('line', (line) => this.#receive(line));
    this.exited = once(this.child, 'close').then(([code]) => {
      this.#closed = true;
      this.#changes.emit('change');
      return code;
    });
    onTestFinished(async () => {
      this.child.kill('SIGKILL');
      this.child.stdout.destroy();
      await this.exited;
      assert.deepEqual(this.#violations, []);
    });
  }

  initialize(overrides = {}) {
    return this.request('extension/initialize', {
      protocolVersion: '2',
      protocolId: 'reasonix.extension.v2',
      manifest: this.#settings.manifest ?? {},
      session: { sessionId: 'boot-1', workspaceRoot: '/workspace', generation: 1 },
      capabilities: { contentRefs: true, uiHost: 'headless', protocolVersion: '2' },
      ...overrides,
    });
  }

  async start() {
    this.introduction = await this.initialize();
    const { config } = this.#settings;
    this.notify('extension/initialized', config ? { pillion: { config } } : {});
    return this;
  }

  send(frame) {
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`);
  }

  notify(method, params) {
    this.send({ method, params });
  }

  /** Sends a request, and returns its id. */
  begin(method, params = {}) {
    const id = ++this.#lastId;
    this.#asked.set(id, method);
    this.send({ id, method, params });
    return id;
  }

  /** Resolves with the result, or rejects with the wire's error. */
  async answerTo(id) {
    const { result, error } = await this.until(() => this.#answers.get(id));
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  request(method, params = {}) {
    return this.answerTo(this.begin(method, params));
  }

  beginIntercept(event, payload, more = {}) {
    return this.begin('extension/intercept', { event, seq: 1, payload, timeoutMillis: 60_000, ...more });
  }

  intercept(event, payload, more = {}) {
    return this.answerTo(this.beginIntercept(event, payload, more));
  }

  /** The value that a handler passed to `block`. */
  async blockedWith(event, payload, more = {}) {
    return JSON.parse((await this.intercept(event, payload, more)).reason);
  }

  /** When this is answered, the extension has handled all that was sent before. */
  roundTrip() {
    return this.request('extension/provider/catalog');
  }

  open(streamId, more = {}) {
    const request = { messages: [], tools: [], maxTokens: 0 };
    const providerRef = 'plugin/installed/fake/echo';
    return this.request('extension/provider/stream/open', {
      streamId,
      providerRef,
      request,
      seqBase: 1,
      ...more,
    });
  }

  chunkFrames(streamId) {
    return this.sent('extension/provider/stream/chunk').filter(({ params }) => params.streamId === streamId);
  }

  /** Waits for the end of a stream. */
  async streamed(streamId) {
    let seen = 0;
    const isEnd = ({ method, params }) =>
      method === 'extension/provider/stream/end' && params.streamId === streamId;
    const { params: end } = await this.until(() => {
      const fresh = this.frames.slice(seen);
      seen = this.frames.length;
      return fresh.find(isEnd);
    });
    return { end, chunks: this.chunkFrames(streamId).map(({ params }) => params.chunk) };
  }

  sent(method) {
    return this.frames.filter((frame) => frame.method === method);
  }

  /** Waits until the extension has sent `count` frames of a method. */
  received(method, count = 1) {
    return this.until(() => this.sent(method).length >= count && this.sent(method));
  }

  printed(text) {
    return this.until(() => this.stderr.includes(text));
  }

  async until(condition) {
    for (;;) {
      const value = condition();
      if (value) return value;
      if (this.#closed) throw new Error(`The extension has exited. Its stderr:\n${this.stderr}`);
      await once(this.#changes, 'change');
    }
  }

  #receive(line) {
    const frame = parseFrame(line);
    const problem = !frame || frame.kind === 'invalid' ? 'not a frame' : this.#problemOf(frame);
    if (problem) this.#violations.push(`${problem}: ${line.slice(0, 300)}`);
    this.frames.push({ ...frame, bytes: Buffer.byteLength(line) });
    if (frame?.kind === 'response') this.#answers.set(frame.id, frame);
    if (frame?.kind === 'request' && this.serves[frame.method]) void this.#serve(frame);
    this.#changes.emit('change');
  }

  async #serve({ id, method, params }) {
    try {
      this.send({ id, result: await this.serves[method](params) });
    } catch ({ code, message, data }) {
      this.send({ id, error: { code, message, data } });
    }
  }

  #problemOf({ kind, id, method, params, result, error }) {
    const offered = this.#settings.features;
    if (kind === 'response') {
      if (this.#answers.has(id) && id !== null) return 'answered twice';
      const schema = methods[this.#asked.get(id)]?.result;
      if (error || !schema) return undefined;
      if (result.pillion && !offered) return 'an addition for a plain host';
      if (result.patch && !offered?.includes('patch')) return 'a patch that was not negotiated';
      return decode(schema, result, 'result').problem;
    }
    const spec = methods[method];
    if (spec?.sender !== 'extension') return 'not a method of extensions';
    if (spec.feature && !offered?.includes(spec.feature)) return 'a method that was not negotiated';
    if (params.pillion && !offered?.includes('scope')) return 'a tag that was not negotiated';
    return decode(spec.params, params, 'params').problem;
  }
}
