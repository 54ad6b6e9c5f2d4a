import { catalogFor } from '../catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from '../command.js';
import { print, printJson } from '../terminal.js';

const styles = { error: 'red', warning: 'yellow', note: 'dim' } as const;

export async function run({ args, flags }: Invocation<ApplicationFlags>): Promise<number> {
  const findings = await (await catalogFor(flags)).doctor(args.length > 0 ? args : undefined);
  const ok = findings.every(({ level }) => level !== 'error');
  if (flags.json) {
    printJson({ ok, findings });
  } else {
    for (const { level, id, message, hint } of findings) {
      print(
        [styles[level], level],
        ` ${id === undefined ? '' : `${id}: `}${message}`.replaceAll('\n', '\n  '),
      );
      print(['dim', `  ${hint}`]);
    }
    if (findings.length === 0) print('No problems found.');
  }
  return ok ? exitCodes.ok : exitCodes.failed;
}
