import { catalogFor, stateOf } from '../catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from '../command.js';
import { print, printJson } from '../terminal.js';

export async function run({ args: [id = ''], flags }: Invocation<ApplicationFlags>): Promise<number> {
  const records = await (await catalogFor(flags)).disable(id);
  if (flags.json) printJson({ records });
  else for (const record of records) print(`"${record.id}" (${record.source}) is `, stateOf(record), '.');
  return exitCodes.ok;
}
