import { catalogFor } from '../catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from '../command.js';
import { print, printJson } from '../terminal.js';

export async function run({ args: [id = ''], flags }: Invocation<ApplicationFlags>): Promise<number> {
  const result = await (await catalogFor(flags)).uninstall(id);
  const files = {
    removed: 'Its files are removed.',
    'in-use': 'Its files stay until the host that runs it lets go.',
    linked: `It was linked, so ${result.folder} is left as it is.`,
  }[result.files];
  if (flags.json) printJson(result);
  else print(`"${result.id}" is uninstalled. ${files}`);
  return exitCodes.ok;
}
