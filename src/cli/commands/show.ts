import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pillionCommand } from '../../base/pillion-command.js';
import type { CatalogRecord } from '../../catalog/api.js';
import { sameId } from '../../catalog/settings.js';
import { PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { suggest } from '../../base/suggest.js';
import { realPathOf } from '../../storage/paths.js';
import { catalogFor, fieldRows, originRows, permissionRows, stateOf } from '../catalog.js';
import { exitCodes, type ApplicationFlags, type Invocation } from '../command.js';
import { runSettingsFieldsOf } from '../run-flags.js';
import { print, printJson, printTable, type Span } from '../terminal.js';

export async function run({ args: [id = ''], flags }: Invocation<ApplicationFlags>): Promise<number> {
  const named = await realPathOf(resolve(id));
  const isMeant = (record: CatalogRecord) => sameId(record.id, id) || record.folder === named;
  let discovery = await (await catalogFor(flags)).discover();
  // A folder that the application does not know can be looked at too.
  if (!discovery.records.some(isMeant) && existsSync(named))
    discovery = await (await catalogFor(flags, named)).discover();
  const records = discovery.records.filter(isMeant);
  if (records.length === 0) {
    throw new PillionError('UNKNOWN_EXTENSION', {
      message: `There is no extension "${id}". ${suggest(id, new Set(discovery.records.map((record) => record.id)))}`,
      hint: `\`${pillionCommand('list')}\` shows all that were found. Another application has its own: pass --app.`,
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
      ...fieldRows(runSettingsFieldsOf(record.runSettings)),
      ...staticRows(record),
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

/** Each config field with its hint, and each contribution that the manifest describes. */
function staticRows({ configSchema, uiHints = {}, contributions = [] }: CatalogRecord): Span[][] {
  const { properties } = (configSchema ?? {}) as { properties?: unknown };
  const fields = new Set([...Object.keys(isRecord(properties) ? properties : {}), ...Object.keys(uiHints)]);
  return [
    ...[...fields].flatMap((field) => {
      const { label, help, sensitive } = uiHints[field] ?? {};
      return fieldRows({
        config: [field + (sensitive ? ' (sensitive)' : ''), label, help].filter(Boolean).join(': '),
      });
    }),
    ...contributions.flatMap(({ kind, id, descriptor: { description } = {} }) =>
      typeof description === 'string'
        ? fieldRows({ [kind]: `${id}: ${description.replace(/\s+/g, ' ')}` })
        : [],
    ),
  ];
}
