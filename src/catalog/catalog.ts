import { PillionError } from '../base/errors.js';
import type { Catalog } from './api.js';
import { configure, disable, prepareEnable } from './choices.js';
import { linkToHost, type HostView, type Linkable } from '../ports/host-link.js';
import { Ledger } from './ledger.js';
import type { CatalogContext } from './pending.js';
import { recordPresumedCode, runPipeline } from './pipeline.js';
import { toDiscovery, toRecord } from './records.js';
import { Selection } from './selection.js';
import type { Settings } from './settings.js';
import { lazy } from '../base/transient.js';

const installer = lazy(() => import('./install/install.js'));
const doctor = lazy(() => import('./doctor.js'));

export function openCatalog(settings: Settings): Catalog & Linkable {
  const ledger = new Ledger(settings.home);
  const hosts = new Set<HostView>();
  /** Records tell of the latest host that has not stopped. */
  const hostStatus = () => [...hosts].at(-1)?.status();
  const context: CatalogContext = {
    settings,
    ledger,
    async entries() {
      const content = await ledger.read();
      const entries = await runPipeline(settings, content);
      // What another application has enabled leaves no trace here until a host runs it.
      await recordPresumedCode(
        entries.filter(({ choice }) => choice),
        content,
        ledger,
      );
      return entries;
    },
    async recordOf(key) {
      const entry = (await context.entries()).find((each) => each.key === key);
      if (entry) return toRecord(entry, settings, hostStatus());
      throw new PillionError('UNKNOWN_EXTENSION', {
        message: `The change was made, but ${key} has been removed since.`,
        hint: 'Look at the list of extensions.',
      });
    },
  };

  return {
    home: settings.home,
    workspaceRoot: settings.workspaceRoot,
    discover: async () => toDiscovery(await context.entries(), settings, hostStatus()),
    prepareInstall: async (source, options) => (await installer()).prepareInstall(context, source, options),
    prepareUpdate: async (id, options) => (await installer()).prepareUpdate(context, id, options),
    prepareEnable: (idOrFolder) => prepareEnable(context, idOrFolder),
    disable: (idOrFolder) => disable(context, idOrFolder),
    configure: (idOrFolder, given) => configure(context, idOrFolder, given),
    uninstall: async (id, options) => (await installer()).uninstall(context, id, options),
    doctor: async (folders) => (await doctor()).doctor(context, folders),
    [linkToHost](host) {
      hosts.add(host);
      return new Selection(settings, ledger, host, () => hosts.delete(host));
    },
  };
}
