import { BehaviorSubject, filter, firstValueFrom } from 'rxjs';
import { expect, onTestFinished } from 'vitest';
import { SimulatedClock, startTestHost } from '../../src/entries/testing.js';
import type { DebuggerState } from '../../visualize/debugger/types.js';
import { connect, inspected } from '../inspect/support.js';

export const state = (id: string) => ({ type: 'state', chart: id.split('.')[0], state: id });

/** Blocks a command with `rm`. */
export const guard = {
  name: 'guard',
  intercept: {
    'tool.before': (call) => (call.arguments.includes('rm') ? { decision: 'block' as const } : undefined),
  },
};
export const tagger = (tag: string) => ({
  name: 'tagger',
  required: true,
  intercept: {
    'input.receive': ({ text }) => ({ decision: 'replace' as const, patch: { text: text + tag } }),
  },
});

/** A host of fakes on a simulated clock, with one tool of its own. */
export async function fakeHost(extensions, options = {}) {
  const clock = new SimulatedClock();
  const ran: string[] = [];
  const input = { type: 'object', properties: { command: { type: 'string' } } };
  const tools = { bash: { description: '', input, run: ({ command }) => (ran.push(command), 'done') } };
  const host = await startTestHost({ extensions, clock, tools, ...options });
  onTestFinished(() => host.stop());
  return {
    host,
    clock,
    ran,
    bash: (command: string, given?: object) => host.invoke('tools', 'bash', { command }, given),
    tagged: async () => (await host.intercept('input.receive', { text: '' })).payload.text,
  };
}

/** Does on the socket what the page's debugger does. */
export async function debuggerAt(url: string, options?: object) {
  const page = await connect(url, options);
  const state$ = new BehaviorSubject<DebuggerState | undefined>(undefined);
  page.socket.on('message', (data: Buffer) => {
    const message = JSON.parse(data.toString());
    if (message.type === 'debugger') state$.next(message.state);
  });
  const until = (test) => firstValueFrom(state$.pipe(filter((it) => it && test(it))));
  async function must(command: object) {
    const result = await page.command(command);
    expect(result).toMatchObject({ ok: true });
    return (result as { value?: unknown }).value;
  }
  let lastSeen = 0;
  return {
    ...page,
    until,
    must,
    now: () => state$.value,
    breakAt: (place: object, extension?: string) => must({ type: 'break.set', place, extension }),
    /** The first hold that this has not returned before. */
    async nextHeld() {
      const isNew = ({ id }) => id > lastSeen;
      const held = (await until((it) => it.held.some(isNew))).held.find(isNew);
      lastSeen = held.id;
      return held;
    },
    step: ({ id }) => must({ type: 'break.step', held: id }),
    resume: (held?) => must({ type: 'break.continue', held: held?.id }),
  };
}

export async function debugged(host, options?) {
  const inspector = await inspected(host, options);
  return { inspector, page: await debuggerAt(inspector.url) };
}

/** Says whether the promise has settled, without waiting for it. */
export function watched<T>(promise: Promise<T>) {
  const it = { isOver: false, promise };
  const over = () => (it.isOver = true);
  promise.then(over, over);
  return it;
}
