import { matchCommand, runCommand } from 'pillion';
import { Keyboard } from './keyboard.mjs';
import { describeHook, narrateStates, showReport } from './narration.mjs';
import { fillIn } from './questions.mjs';
import { Surfaces } from './surfaces.mjs';

/** A front end for the demo's host, in the terminal. */
export class Chat {
  /** Cancels the turn or the command that is running. */
  #work;
  #lastQuestion = Promise.resolve();

  constructor(demo, quit) {
    const { host, terminal } = demo;
    Object.assign(this, { demo, host, terminal, quit });
    this.session = demo.session('chat');
    this.scope = this.session.options.scope;
    this.surfaces = new Surfaces(host, terminal, this.scope);
    this.keyboard = new Keyboard(terminal, () => this.interrupt());
    // There is one keyboard, so questions take turns.
    demo.ask = (question, { signal }) =>
      (this.#lastQuestion = this.#lastQuestion.then(() =>
        this.#fillIn(question.extension, question, signal),
      ));
  }

  /** Ctrl-C: cancels what is running, and quits if nothing is. */
  interrupt() {
    if (this.#work && !this.#work.signal.aborted) this.#work.abort();
    else this.quit();
  }

  async run() {
    const { host, terminal, demo } = this;
    const narration = narrateStates(demo);
    try {
      terminal.line();
      for (const { error } of (await host.start()).failed) terminal.error(error);
      await this.session.open();
      this.#help();
      for (;;) {
        terminal.line();
        const line = await this.keyboard.read('you', demo.signal);
        if (line === undefined || line === '/quit') break;
        await this.#cancellably((signal) => this.#handle(line, signal));
      }
      this.session.close();
    } finally {
      narration.unsubscribe();
      this.keyboard.close();
    }
  }

  async #cancellably(work) {
    const { signal } = (this.#work = new AbortController());
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted && !this.demo.signal.aborted) this.terminal.error(error);
    }
    if (signal.aborted) this.terminal.row('cancelled', 'Ctrl-C again quits.', 'dim');
    this.#work = undefined;
  }

  async #handle(line, signal) {
    if (line === '/help') this.#help();
    else if (line === '/reload') showReport(await this.host.reload(), this.terminal);
    else if (matchCommand(this.host, line)) await this.#runCommand(line, signal);
    else if (/^\/\S+:/.test(line)) await this.#runAction(line, signal);
    else if (line.startsWith('/')) throw new Error(`There is no command ${line}. /help lists them.`);
    else if (line) await this.#turn(line, signal);
    for (let form; !signal.aborted && (form = this.surfaces.takeForm());) await this.#submit(form, signal);
  }

  #turn(input, signal) {
    const { terminal } = this;
    const view = {
      text: (text) => terminal.stream('model', text, 'voice'),
      tool: (name, result) => terminal.row(name, result, 'dim'),
      hook(point, result) {
        if (result.skipped.length > 0) terminal.row(point, describeHook(result), 'warn');
      },
    };
    return this.session.turn(input, view, signal);
  }

  /** A plugin's command gives a prompt, and any other an answer. */
  async #runCommand(line, signal) {
    const { reply } = await runCommand(this.host, line, { authorized: true }, { signal, scope: this.scope });
    if (reply.isPrompt) await this.#turn(reply.text, signal);
    else this.terminal.row(line, reply.text ?? '');
  }

  async #runAction(line, signal) {
    const [name, ...pairs] = line.split(/\s+/);
    const args = Object.fromEntries(pairs.map((pair) => /^([^=]*)=?(.*)$/.exec(pair).slice(1)));
    const { accepted, message } = await this.host.ui.invoke(name, { args, signal, scope: this.scope });
    if (message || !accepted) this.terminal.row(name, message ?? 'Refused.', accepted ? undefined : 'bad');
  }

  async #submit({ key, extension, payload }, signal) {
    const values = await this.#fillIn(extension, payload, signal);
    if (!values) return;
    const { accepted } = await this.host.ui.submit(key, values, { signal, scope: this.scope });
    if (!accepted) this.terminal.row(extension, 'The values were refused.', 'bad');
  }

  #fillIn(extension, form, signal) {
    if (signal.aborted) return undefined;
    const { terminal, keyboard, demo } = this;
    const either = AbortSignal.any([signal, demo.signal]);
    return fillIn(form, { asker: `${extension} asks`, terminal, keyboard, signal: either });
  }

  #help() {
    const { terminal, host, demo } = this;
    terminal.heading(
      'Say anything, or try "pls write buy milk to todo.txt", "read todo.txt" or "read .env".',
    );
    for (const { id, description } of host.list('commands')) terminal.row(`/${id}`, description);
    for (const { name, label = '' } of host.ui.actions()) terminal.row(name, label);
    terminal.row(
      '/reload',
      `Apply your edits in ${demo.playground.extensions}. That copy is removed at the end`,
    );
    terminal.row('/help', 'Show this');
    terminal.row('/quit', 'So does Ctrl-D. Ctrl-C cancels a turn, and then quits');
  }
}
