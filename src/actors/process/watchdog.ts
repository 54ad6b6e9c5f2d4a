import { spawn, type ChildProcess } from 'node:child_process';

// Its stdin ends when the host does, however that came about. It then ends the groups that are still listed.
const SCRIPT = `
groups=' '
while read -r action group; do
  case $action in
    add) groups="$groups$group " ;;
    remove) case $groups in *" $group "*) groups="\${groups%% $group *} \${groups#* $group }" ;; esac ;;
  esac
done
[ "$groups" = ' ' ] && exit
for group in $groups; do kill -TERM "-$group"; done
sleep 0.5 || sleep 1
for group in $groups; do kill -KILL "-$group"; done
`;

const MAX_REVIVALS = 5;

/** A small shell that outlives a killed host just long enough to end its sidecars. It runs only while any do. */
export class Watchdog {
  readonly #groups = new Set<number>();
  #shell: { readonly child: ChildProcess; readonly exited: Promise<void> } | undefined;
  #revivals = 0;

  add(group: number): void {
    this.#groups.add(group);
    if (this.#shell) this.#send('add', group);
    else this.#start();
  }

  /** Resolves at once, except for the last group: then when the shell is gone too. */
  async remove(group: number): Promise<void> {
    this.#groups.delete(group);
    this.#send('remove', group);
    const shell = this.#shell;
    if (this.#groups.size > 0 || !shell) return;
    this.#shell = undefined;
    this.#revivals = 0;
    shell.child.stdin?.end();
    await shell.exited;
  }

  #start(): void {
    // Detached, so that Ctrl-C or a signal to the host's group does not take it first.
    const child = spawn('/bin/sh', ['-c', SCRIPT, 'pillion-watchdog'], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
      cwd: '/',
      env: { PATH: process.env.PATH ?? '/usr/bin:/bin' },
    });
    child.stdin?.on('error', () => {});
    const exited = new Promise<void>((resolve) =>
      child.on('exit', () => resolve()).on('error', () => resolve()),
    );
    const shell = (this.#shell = { child, exited });
    for (const group of this.#groups) this.#send('add', group);

    void exited.then(() => {
      if (this.#shell !== shell) return;
      this.#shell = undefined;
      if (this.#revivals++ < MAX_REVIVALS) this.#start();
    });
  }

  #send(action: 'add' | 'remove', group: number): void {
    this.#shell?.child.stdin?.write(`${action} ${group}\n`);
  }
}
