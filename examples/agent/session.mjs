import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { Turn } from './turn.mjs';

const FORMAT = 1;

/** A conversation, kept in a file between turns. */
export class Session {
  messages = [];

  /**
   * @param options.path The transcript's file.
   * @param options.maxMessages A transcript of this length is replaced by its summary.
   */
  constructor(host, { path, model, workspaceRoot, maxMessages = 40 }) {
    Object.assign(this, { host, path, model, workspaceRoot, maxMessages });
    // The scope keeps what plugins add for this session from all others.
    this.options = { scope: randomUUID(), meta: { transcriptPath: `${path}l` } };
  }

  async open(view = {}) {
    const payload = { sessionPath: this.path };
    this.host.emit('session.start', payload, this.options);
    view.hook?.('session.start');
    const load = await this.host.intercept('session.load', payload, this.options);
    view.hook?.('session.load', load);
    if (load.ok) this.messages = await readTranscript(this.path);
  }

  /**
   * Answers one input. The pin keeps the whole turn on one generation, whatever is reloaded meanwhile.
   * A turn that fails or is cancelled leaves the transcript as it was.
   *
   * @param view Is told of each `hook` passed, of the model's `text` as it comes, and of each `tool` result.
   */
  async turn(input, view = {}, signal) {
    const pin = this.host.pin(this.options);
    // `invoke` leads a tool call through its hook points, and only tool calls have a `callId` here.
    const toolHooks = this.host.events$.subscribe((event) => {
      if (event.type === 'intercept.finished' && event.callId) view.hook?.(event.point, resultOf(event));
    });
    try {
      const turn = new Turn(this, pin, view, signal);
      const answer = await turn.answer(input);
      if (turn.messages.length >= this.maxMessages && (await turn.compact())) {
        await turn.hook('session.rotate', { sessionPath: this.path }, { mayRefuse: true });
      }
      this.messages = turn.messages;
      const save = await turn.hook('session.save', { sessionPath: this.path }, { mayRefuse: true });
      const transcript = JSON.stringify({ format: FORMAT, messages: this.messages });
      if (save.ok) await writeFile(this.path, transcript, { mode: 0o600 });
      return { answer, generation: pin.generation };
    } finally {
      toolHooks.unsubscribe();
      pin.release();
    }
  }

  /** The conversation as the Stop hooks of plugins read it. */
  writeLog(messages) {
    const lines = messages.map(({ role, content: text }) =>
      JSON.stringify({ type: role, message: { role, content: [{ type: 'text', text }] } }),
    );
    return writeFile(this.options.meta.transcriptPath, `${lines.join('\n')}\n`, { mode: 0o600 });
  }

  close(view = {}) {
    this.host.emit('session.end', { sessionPath: this.path }, this.options);
    view.hook?.('session.end');
  }
}

function resultOf({ outcome, steps }) {
  return {
    ok: outcome === 'continue' || outcome === 'allow',
    outcome,
    by: outcome === 'continue' ? undefined : steps.find(({ decision }) => decision === outcome)?.extension,
    skipped: steps.flatMap(({ extension, error }) => (error ? { extension, code: error.code } : [])),
  };
}

async function readTranscript(path) {
  try {
    const { format, messages } = JSON.parse(await readFile(path, 'utf8'));
    if (format !== FORMAT) throw new Error(`${path} has format ${format}, and only ${FORMAT} is known.`);
    return messages;
  } catch (error) {
    if (error.code === 'ENOENT') return [];
    throw error;
  }
}
