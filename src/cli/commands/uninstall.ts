import { catalogFor } from '../catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from '../command.js';
import { print, printJson } from '../terminal.js';

export async function run({
  args: [id = ''],
  flags,
}: Invocation<ApplicationFlags & { purge?: boolean }>): Promise<number> {
  const result = await (await catalogFor(flags)).uninstall(id, { purge: flags.purge });
  const files = {
    removed: 'Its files are removed.',
    'in-use': 'Its files stay until the host that runs it lets go.',
    linked: `It was linked, so ${result.folder} is left as it is.`,
  }[result.files];
  const data = flags.purge ? 'Its state and data are deleted.' : 'Its state and data are kept.';
  const kept = result.kept ? ` What it made in its folder is in ${result.kept}.` : '';
  if (flags.json) printJson(result);
  else print(`"${result.id}" is uninstalled. ${files} ${data}${kept}`);
  return exitCodes.ok;
}
