import { join } from 'node:path';
import { createHost } from 'pillion';
import { findPython } from './playground.mjs';
import { Session } from './session.mjs';
import { permit, tools } from './tools.mjs';

/** The host on a playground's extensions, not yet started, and the things that the demo does to it. */
export class Demo {
  /** Answers the questions of extensions. The tour and the chat each put their own here. */
  ask = () => undefined;

  /** @param options.endpoint The `{ baseUrl, model }` of a real model, if one is wanted. */
  static async create(playground, { terminal, signal, endpoint, plugins = [] }) {
    const at = (name) => join(playground.extensions, name);
    const extensions = [at('guard'), at('rewriter'), at('model'), ...plugins];
    if (endpoint) {
      await playground.link('@ai-sdk/openai-compatible');
      extensions.push({ path: at('openai'), config: endpoint, required: true });
    }

    const python = await findPython(signal);
    if (python) {
      await playground.edit('audit/pillion.json', '"python3"', JSON.stringify(python));
      extensions.push(at('audit'));
    } else {
      terminal.row('notice', 'There is no working python3, so the audit extension is left out.', 'warn');
    }
    const model = endpoint ? 'plugin/openai/api/chat' : 'plugin/model/demo/parrot';
    return new Demo(extensions, { playground, terminal, signal, model, hasPython: Boolean(python) });
  }

  constructor(extensions, { playground, terminal, signal, model, hasPython }) {
    Object.assign(this, { playground, terminal, signal, model, hasPython });
    this.host = createHost({
      extensions,
      tools,
      contributions: { tools: { permit } },
      home: playground.home,
      workspaceRoot: playground.workspace,
      // By default a start waits only 2 s for an optional extension, which then joins later. The demo wants all.
      timeouts: { graceMs: 30_000 },
      // It also kills them again and again, which would spend the default budget of 5 restarts in 5 minutes.
      restart: { windowMs: 30_000 },
      ui: { ask: (question, context) => this.ask(question, context) },
    });
  }

  session(name, options) {
    const { home, workspace: workspaceRoot } = this.playground;
    const path = join(home, `${name}.json`);
    return new Session(this.host, { path, workspaceRoot, model: this.model, ...options });
  }

  extension(id) {
    return this.host.snapshot().extensions.find((extension) => extension.id === id);
  }

  /** Both edits return a function that undoes them. */
  changeSignOff(from, to) {
    return this.playground.edit('model/index.mjs', from, to);
  }

  breakGuard() {
    return this.playground.edit('guard/pillion.json', '"tool.before"', '"tool.befor"');
  }

  /** Resolves when the host has noticed. */
  kill(id) {
    process.kill(this.extension(id).pid, 'SIGKILL');
    return this.next(({ extension, state }) => extension === id && state !== undefined);
  }

  /** The next event that passes the test, or `undefined` if the host stops first. */
  next(test) {
    return new Promise((resolve) => {
      const subscription = this.host.events$.subscribe({
        next(event) {
          if (!test(event)) return;
          subscription.unsubscribe();
          resolve(event);
        },
        complete: resolve,
      });
    });
  }
}
