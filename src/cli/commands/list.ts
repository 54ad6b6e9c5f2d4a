import { pillionCommand } from '../../base/pillion-command.js';
import { catalogFor, stateOf } from '../catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from '../command.js';
import { print, printJson, printTable, type Span } from '../terminal.js';

export async function run({ flags }: Invocation<ApplicationFlags>): Promise<number> {
  const catalog = await catalogFor(flags);
  const discovery = await catalog.discover();
  if (flags.json) {
    printJson(discovery);
  } else if (discovery.records.length === 0) {
    print(
      `No extensions in ${catalog.home} or in this workspace. Add one with \`${pillionCommand('install')} <source>\`.`,
    );
  } else {
    printTable([
      ['ID', 'VERSION', 'SOURCE', 'STATE', 'WHY'].map((title): Span => ['bold', title]),
      ...discovery.records.map((record) => [
        record.id,
        record.version ?? '-',
        record.source,
        stateOf(record),
        record.reason,
      ]),
    ]);
  }
  return exitCodes.ok;
}
