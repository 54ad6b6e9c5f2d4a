import { spawn, type ChildProcess } from 'node:child_process';
import { messageOf, PillionError } from '../../base/errors.js';

// Its stdin ends when the host does, however that came about, and so does that of each sidecar. One that leaves at
// that has a little over 2 s for it. What is left of a group goes with its leader, as it does while the host lives.
const SCRIPT = `
groups=' '
while read -r action group; do
  case $action in
    add) groups="$groups$group " ;;
    remove) case $groups in *" $group "*) groups="\${groups%% $group *} \${groups#* $group }" ;; esac ;;
  esac
done
tenths=0
while [ "$groups" != ' ' ] && [ $tenths -lt 21 ]; do
  if sleep 0.1; then tenths=$((tenths + 1)); else sleep 1; tenths=$((tenths + 10)); fi
  left=' '
  for group in $groups; do
    if kill -0 "$group"; then left="$left$group "; else kill -KILL "-$group"; fi
  done
  groups=$left
done
[ "$groups" = ' ' ] && exit
for group in $groups; do kill -TERM "-$group"; done
sleep 0.5 || sleep 1
for group in $groups; do kill -KILL "-$group"; done
`;

/** Within the budget it comes back at once. Beyond, it waits twice as long each time. */
const revivals = { budget: 5, windowMs: 300_000, backoffMs: 250, maxBackoffMs: 30_000 } as const;

type Warn = (error: PillionError) => void;

/** A small shell that outlives a killed host just long enough to end its sidecars. It runs only while any do. */
export class Watchdog {
  /** Each with whoever is to hear that it is unguarded. */
  readonly #groups = new Map<number, Warn>();
  #shell: { readonly child: ChildProcess; readonly exited: Promise<string> } | undefined;
  #deaths: number[] = [];
  #revival: NodeJS.Timeout | undefined;

  add(group: number, warn: Warn): void {
    this.#groups.set(group, warn);
    if (this.#shell) this.#send('add', group);
    else this.#start();
  }

  /** Resolves at once, except for the last group: then when the shell is gone too. */
  async remove(group: number): Promise<void> {
    this.#groups.delete(group);
    this.#send('remove', group);
    if (this.#groups.size > 0) return;
    const shell = this.#shell;
    this.#shell = undefined;
    clearTimeout(this.#revival);
    shell?.child.stdin?.end();
    await shell?.exited;
  }

  #start(): void {
    clearTimeout(this.#revival);
    let child: ChildProcess;
    try {
      // Detached, so that Ctrl-C or a signal to the host's group does not take it first.
      child = spawn('/bin/sh', ['-c', SCRIPT, 'pillion-watchdog'], {
        detached: true,
        stdio: ['pipe', 'ignore', 'ignore'],
        cwd: '/',
        env: { PATH: process.env.PATH ?? '/usr/bin:/bin' },
      });
    } catch (thrown) {
      return this.#revive(messageOf(thrown));
    }
    child.stdin?.on('error', () => {});
    const exited = new Promise<string>((resolve) =>
      child
        .on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`))
        .on('error', ({ message }) => resolve(message)),
    );
    const shell = (this.#shell = { child, exited });
    for (const group of this.#groups.keys()) this.#send('add', group);

    void exited.then((cause) => {
      if (this.#shell !== shell) return;
      this.#shell = undefined;
      this.#revive(cause);
    });
  }

  #revive(cause: string): void {
    const { budget, windowMs, backoffMs, maxBackoffMs } = revivals;
    const now = performance.now();
    this.#deaths = [...this.#deaths.filter((at) => at > now - windowMs), now];
    const excess = this.#deaths.length - budget;
    if (excess <= 0) return this.#start();
    this.#revival = setTimeout(() => this.#start(), Math.min(backoffMs * 2 ** (excess - 1), maxBackoffMs));
    if (excess > 1) return;
    const [warn] = this.#groups.values();
    const error = new PillionError('WATCHDOG_FAILED', {
      message: `The watchdog has ended ${budget + 1} times within ${windowMs} ms, last by ${cause}. It is started again after a wait, in which a killed host could leave sidecars behind.`,
      hint: 'Look for what ends the process "pillion-watchdog", and check that /bin/sh can be run.',
    });
    // One that could not be started at all has failed before its first group has a listener.
    queueMicrotask(() => warn?.(error));
  }

  #send(action: 'add' | 'remove', group: number): void {
    this.#shell?.child.stdin?.write(`${action} ${group}\n`);
  }
}
