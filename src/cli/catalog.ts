import { quoteWhole } from '../manifest/manifest-error.js';
import { capabilitiesOf } from '../contract/service.js';
import { createCatalog } from '../host/create-catalog.js';
import type { Catalog, CatalogRecord, Permissions, RecordState } from '../catalog/api.js';
import { phrasesOf } from '../catalog/sandbox.js';
import type { ApplicationFlags } from './command.js';
import { loadContract } from './inputs.js';
import type { Span } from './terminal.js';

/** @param configured Folders to list besides the application's own. */
export async function catalogFor(flags: ApplicationFlags, configured?: string): Promise<Catalog> {
  const { hooks, kinds, services } = await loadContract(flags.contract);
  const capabilities = services?.flatMap(({ service }) => capabilitiesOf(service));
  return createCatalog({
    name: flags.app,
    home: flags.home,
    workspaceRoot: flags.workspace,
    folders: { configured },
    productize: flags.productize,
    hooks,
    kinds,
    capabilities,
  });
}

const stateStyles = {
  enabled: 'green',
  starting: 'green',
  running: 'green',
  disabled: 'dim',
  overridden: 'dim',
  'needs-consent': 'yellow',
  denied: 'yellow',
  failed: 'red',
} as const satisfies Record<RecordState, string>;

export const stateOf = ({ state }: CatalogRecord): Span => [stateStyles[state], state];

/** A row with a label for each of these that has a value. */
export function fieldRows(fields: Readonly<Record<string, string | undefined>>): Span[][] {
  return Object.entries(fields).flatMap(([label, value]): Span[][] =>
    value ? [[['dim', `  ${label}`], value]] : [],
  );
}

export function permissionRows({
  commandLine,
  commands = [],
  hooks,
  slots,
  capabilities,
  contributes,
  environment,
  sandbox,
  kind,
  required,
}: Permissions): Span[][] {
  const listed = (names: readonly string[]) => names.join(', ') || 'none';
  const { inherits, inheritsNonSecret, sets } = environment;
  const inherited = [inheritsNonSecret ? 'all but secrets' : 'a minimal set', ...inherits].join(', ');
  const [first = 'none: it has nothing to run', ...more] = [commandLine ?? [], commands].flat();
  const rest = fieldRows({
    hooks: hooks.includes('*') ? 'ANY: its code chooses them as it starts' : listed(hooks),
    slots: listed(slots),
    capabilities: listed(capabilities),
    contributes: contributes?.join(', '),
    environment: inherited,
    sets: Object.entries(sets)
      .map(([name, value]) => `${name}=${quoteWhole(value)}`)
      .join(' '),
    'in a sandbox': sandbox && `asks to ${phrasesOf(sandbox).join(', ')}`,
    kind,
    required: required ? 'yes: the host does not start or call without it' : undefined,
  });
  return [...fieldRows({ command: first }), ...more.map((line) => ['', line]), ...rest];
}

export function originRows({ origin }: Pick<CatalogRecord, 'origin'>): Span[][] {
  const { type, source, ref, subfolder, registry, marketplace, resolved, checksum, installedAt } =
    origin ?? {};
  return fieldRows({
    from: source && `${source} (${type})`,
    ref,
    subfolder,
    registry,
    marketplace: marketplace && `${marketplace.source} (${marketplace.plugin})`,
    resolved,
    checksum,
    installed: installedAt,
  });
}
