import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Connector, Link } from '../../ports/connector.js';
import { PillionError } from '../../base/errors.js';
import { valueAt } from '../../base/json.js';
import { ownFile } from '../../base/own-file.js';
import { commandOf } from '../../ports/format.js';
import { NATIVE_TIMEOUT_SETTING } from '../native/peer.js';
import { openclawHooks } from './hooks.js';
import { openclawFormat } from './manifest.js';
import type { OpenClawOptions } from './options.js';
import { OpenClawPeer } from './peer.js';
import type { Setup } from './setup.js';

const ADAPTER = 'pillion/openclaw/adapter';
/** OpenClaw takes an ES module whatever its package's `type`. So does Node, but with four lines of warning. */
const QUIET = '--disable-warning=MODULE_TYPELESS_PACKAGE_JSON';

export function openclawConnector(home: string, options: OpenClawOptions): Connector {
  const { config = {}, allowPromptInjection, adapter } = options;
  const named = adapter && resolve(adapter);
  return {
    secrets: config,
    shapesOffers: [config, allowPromptInjection, named],
    timeoutSetting: NATIVE_TIMEOUT_SETTING,
    open(unit, link) {
      const spec = commandOf(openclawFormat, unit, link);
      const program = findAdapter(named, unit.id);
      const command = {
        ...spec,
        args: [QUIET, program, ...spec.args],
        ...(link.sandbox && { needs: { read: [program] } }),
      };
      const own = valueAt(config, ['plugins', 'entries', link.extension.id, 'hooks', 'allowPromptInjection']);
      const mayInject = allowPromptInjection !== false && own !== false;
      return new OpenClawPeer(link, command, setupOf(link, home, config), mayInject);
    },
  };
}

function setupOf(
  { extension, config: own, hooks, workspaceRoot, sandbox, dataDir }: Link,
  home: string,
  config: Setup['config'],
): Setup {
  const { id, title, version, description, kind } = extension;
  const typed = (isAsked: boolean) =>
    Object.entries(openclawHooks).flatMap(([name, { chain }]) => (chain === isAsked ? [name] : []));
  return {
    version: 2,
    id,
    name: title ?? id,
    pluginVersion: version,
    description,
    kind,
    config,
    pluginConfig: own ?? {},
    workspaceDir: workspaceRoot,
    // A dot folder counts as no edit, should the home lie in an extension's folder.
    cacheDir: sandbox && dataDir ? join(dataDir, '.cache') : join(home, 'openclaw', '.cache', id),
    hooks: { asked: typed(true), told: typed(false) },
    hostPoints: Object.keys(hooks),
  };
}

function findAdapter(named: string | undefined, extension: string): string {
  const file = named ?? ownFile('dist/adapters/openclaw.mjs');
  if (file !== undefined && existsSync(file)) return file;
  throw new PillionError('SPAWN_FAILED', {
    extension,
    message: `"${extension}" is an OpenClaw plugin, and the adapter that runs it ${named ? `is not at ${named}` : 'cannot be found from a bundled or compiled host'}.`,
    hint: `Set the host's option openclaw.adapter to the file of "${ADAPTER}".`,
  });
}
