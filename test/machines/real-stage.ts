import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { createHost, createProcessLauncher, type SidecarProcess } from '../../src/entries/index.js';
import { SimulatedClock } from '../../src/entries/testing.js';
import { manifestOf } from '../../src/testing/fake-script.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { freeze, isRunning } from '../support/hosts.js';
import type { CreateStage } from './stage.js';

const MEMBERS = `
  intercept: { 'input.receive': ({ text }) => ({ decision: 'replace', patch: { text: text + ' ' + process.pid } }) },
  providers: { 'test/open': { async *stream(_, { signal }) {
    yield { type: 'text', text: 'first' };
    await new Promise((resolve) => signal.addEventListener('abort', resolve));
  } } }`;
const RUNTIME = {
  command: 'node',
  args: ['index.mjs'],
  intercepts: ['input.receive'],
  capabilities: ['providers'],
};
const ignore = () => {};

function puppetOf(name: string, revision: number, child: SidecarProcess) {
  let hasExited = false;
  let isKilled = false;
  void child.exited.then(() => (hasExited = true));
  const send = (signal: NodeJS.Signals) => {
    puppet.answers = signal === 'SIGCONT';
    try {
      if (hasExited) return;
      if (signal === 'SIGSTOP') freeze(puppet.pid);
      else process.kill(puppet.pid, signal);
    } catch (error) {
      // The host may just have ended it.
      if (isRunning(puppet.pid)) throw error;
    }
  };
  const puppet = {
    name,
    pid: child.pid!,
    revision,
    answers: true,
    isRunning: () => !hasExited && !isKilled,
    freeze: () => send('SIGSTOP'),
    thaw: () => send('SIGCONT'),
    crash: () => ((isKilled = true), send('SIGKILL')),
  };
  return puppet;
}

/** SDK sidecars, frozen and thawed with SIGSTOP and SIGCONT. */
export const withRealProcesses: CreateStage = (cast, options) => {
  const extensions = new Map(cast.map(({ name }) => [name, sdkExtension(name, MEMBERS)]));
  const revisions = new Map<string, number>();
  const edit = (name: string, flaw?: 'manifest') => {
    const script = cast.find((it) => it.name === name)!;
    const manifest = manifestOf({ ...script, runtime: { ...script.runtime, ...RUNTIME } });
    extensions.get(name)!.write('pillion.json', flaw ? '{' : JSON.stringify(manifest));
    revisions.set(name, (revisions.get(name) ?? 0) + 1);
    extensions.get(name)!.write('revision', String(revisions.get(name)));
  };
  for (const { name } of cast) edit(name);

  const clock = new SimulatedClock();
  const launch = createProcessLauncher();
  const launched: ReturnType<typeof puppetOf>[] = [];
  const host = createHost({
    ...(options as object),
    extensions: [...extensions.values()].map(({ path }) => path),
    home: join(scratch(), 'home'),
    clock,
    launcher(spec) {
      const child = launch(spec);
      launched.push(puppetOf(spec.id, revisions.get(spec.id)!, child));
      launched.at(-1)!.freeze();
      return child;
    },
  });
  onTestFinished(() => {
    const stopped = host.stop();
    for (const puppet of launched) puppet.crash();
    return stopped;
  });

  const streams: { unsubscribe(): void }[] = [];
  const failures: unknown[] = [];
  let isStopping = false;
  const stop = () => ((isStopping = true), host.stop());
  return {
    host,
    clock,
    folder: (name) => extensions.get(name)!.path,
    processes: (name) => launched.filter((puppet) => puppet.name === name),
    edit,
    reload: (force) =>
      void (host.snapshot().generation ? host.reload({ force }) : host.start()).catch(ignore),
    call: () => void host.intercept('input.receive', { text: 'hi' }).catch(ignore),
    stream(name) {
      const error = (thrown: unknown) => isStopping || failures.push(thrown);
      streams.push(host.stream(`plugin/${name}/test/open`, { messages: [] }).subscribe({ error }));
    },
    finish: () => streams.splice(0).forEach((stream) => stream.unsubscribe()),
    pin: () => host.pin(),
    stop: () => void stop(),
    async check() {
      expect(failures).toEqual([]);
      const { generation, extensions: shown } = host.snapshot();
      const answers = ({ state, pid }: (typeof shown)[number]) =>
        state === 'ready' && launched.some((puppet) => puppet.pid === pid && puppet.answers);
      // An open stream may be holding up a stop-first handover, and calls with it.
      if (isStopping || streams.length > 0 || generation === 0 || !shown.every(answers)) return;
      const result = await host.intercept('input.receive', { text: 'hi' });
      const pids = shown.map(({ pid }) => String(pid));
      expect(result).toMatchObject({ generation, skipped: [] });
      expect(result.payload.text.split(' ').slice(1).sort()).toEqual(pids.sort());
    },
    async end() {
      const stopped = stop();
      for (const puppet of launched) puppet.thaw();
      await stopped;
      return { processes: launched.filter(({ pid }) => isRunning(pid)).length, timers: clock.pending };
    },
  };
};
