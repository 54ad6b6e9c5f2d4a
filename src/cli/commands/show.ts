import { resolve } from 'node:path';
import { realPathOf } from '../../catalog/candidates.js';
import { sameId } from '../../catalog/settings.js';
import { PillionError } from '../../protocol/errors.js';
import { suggest } from '../../protocol/suggest.js';
import { catalogFor, fieldRows, originRows, permissionRows, stateOf } from '../catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from '../command.js';
import { print, printJson, printTable } from '../terminal.js';

export async function run({ args: [id = ''], flags }: Invocation<ApplicationFlags>): Promise<number> {
  const discovery = await (await catalogFor(flags)).discover();
  const named = await realPathOf(resolve(id));
  const records = discovery.records.filter((record) => sameId(record.id, id) || record.folder === named);
  if (records.length === 0) {
    throw new PillionError('UNKNOWN_EXTENSION', {
      message: `There is no extension "${id}". ${suggest(id, new Set(discovery.records.map((record) => record.id)))}`,
      hint: '`pillion list` shows all that were found. Another application has its own: pass --app.',
    });
  }
  const isIts = (owner: string) => records.some((record) => record.id === owner);
  const assets = discovery.assets.filter(({ extension }) => isIts(extension));
  const providers = discovery.providers.filter(({ extension }) => isIts(extension));
  if (flags.json) {
    printJson({
      records,
      overrides: discovery.overrides.filter((override) => isIts(override.id)),
      assets,
      providers,
    });
    return exitCodes.ok;
  }

  for (const record of records) {
    const { description, reason, error, folder, source, dialect, trust, permissions, warnings } = record;
    printTable([
      [['bold', `${record.id} ${record.version ?? ''}`.trim()], stateOf(record), description ?? ''],
    ]);
    printTable([
      ...fieldRows({ why: reason, next: error?.hint, folder: `${folder} (${source})`, format: dialect }),
      ...originRows(record),
      ...fieldRows({
        trusted:
          trust &&
          `by ${trust.by === 'person' ? 'you' : `its ${trust.by}`}${trust.at ? `, ${trust.at}` : ''}`,
      }),
      ...(permissions ? permissionRows(permissions) : []),
      ...warnings.flatMap((warning) => fieldRows({ warning })),
      ...(record.state === 'enabled' ? assets : []).flatMap(({ kind, path }) => fieldRows({ [kind]: path })),
      ...(record.state === 'enabled' ? providers : []).flatMap(
        ({ extension: _id, folder: _folder, ...provider }) =>
          fieldRows({
            provider: Object.values(provider)
              .filter((value) => typeof value === 'string')
              .join(' '),
          }),
      ),
    ]);
    if (record !== records.at(-1)) print();
  }
  return exitCodes.ok;
}
