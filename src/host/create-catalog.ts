import { resolve } from 'node:path';
import * as z from 'zod/mini';
import type { Catalog } from '../catalog/api.js';
import { openCatalog } from '../catalog/catalog.js';
import {
  commonFields,
  optionalText,
  readOptions,
  settingsOf,
  type CommonOptions,
} from '../catalog/settings.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import { formatOf } from '../manifest/read-manifest.js';
import { standardHooks } from '../contract/standard-hooks.js';
import { standardKinds } from '../contract/standard-kinds.js';
import { dialects } from '../dialects/dialects.js';
import { reasonixPackages } from '../dialects/native/reasonix-packages.js';
import { productizeImports } from '../dialects/productize/discovery/imports.js';
import { findWorkspaceRoot, type ProductizeHomes } from '../dialects/productize/discovery/places.js';
import { productizeHooks } from '../dialects/productize/hooks.js';
import { mismatchesOf, slotConflicts } from '../actors/sidecar/mismatches.js';
import { isRecord } from '../base/json.js';

export interface CatalogOptions extends CommonOptions {
  /** The host's hook points, to check manifests against. Default: the standard ones, and with `productize` its 33. */
  readonly hooks?: HookPoints;
  /** The host's kinds of contribution, for the same purpose. Default: the standard ones. */
  readonly kinds?: Kinds;
  /** The capabilities of the host's own services, for the same purpose. */
  readonly capabilities?: readonly string[];
  /** Also lists what Reasonix has installed: `true` for its usual home, or the path of its home or its list. */
  readonly reasonixPackages?: boolean | string;
  /**
   * Also lists the extensions in `.productize` and `.compozy` folders, the user's and the workspace's. The workspace
   * root then defaults to the nearest folder that has one.
   */
  readonly productize?: boolean | ProductizeHomes;
}

const catalogOptions = z.strictObject({
  ...commonFields,
  hooks: z.optional(z.custom<HookPoints>(isRecord, 'Expected hook points by name.')),
  kinds: z.optional(z.custom<Kinds>(isRecord, 'Expected kinds by name.')),
  capabilities: z.optional(z.array(z.string())),
  reasonixPackages: z.optional(z.union([z.boolean(), optionalText], 'Expected true, false or a path.')),
  productize: z.optional(
    z.union(
      [z.boolean(), z.strictObject({ home: optionalText, compozyHome: optionalText })],
      'Expected true, false or { home, compozyHome }.',
    ),
  ),
});

/**
 * Creates a catalog. It reads nothing until it is asked, and runs no extension's code.
 *
 * @example
 * const catalog = createCatalog({ name: 'my-app' });
 * const pending = await catalog.prepareInstall('./guard');
 * await ((await userAgrees(pending.preview)) ? pending.commit() : pending.discard());
 * const host = createHost({ extensions: [], catalog });
 */
export function createCatalog(given: CatalogOptions = {}): Catalog {
  const options = readOptions(catalogOptions, given, 'createCatalog');
  const {
    hooks = options.productize ? { ...standardHooks, ...productizeHooks } : standardHooks,
    kinds = standardKinds,
    capabilities = [],
    reasonixPackages: packages,
  } = options;
  const contract = {
    hooks,
    kinds,
    capabilities: new Set(['state', 'workspace', 'events.publish', ...capabilities]),
  };
  const homes = options.productize === true ? {} : options.productize;
  const workspaceRoot = resolve(options.workspaceRoot ?? (homes ? findWorkspaceRoot('.', homes) : '.'));
  return openCatalog(
    settingsOf(
      { ...options, workspaceRoot },
      {
        dialects,
        imports: [
          ...(packages ? [reasonixPackages(packages === true ? undefined : packages)] : []),
          ...(homes ? productizeImports(workspaceRoot, homes, dialects) : []),
        ],
        kinds,
        mismatches(extension) {
          const format = formatOf(extension, dialects);
          return mismatchesOf(
            extension,
            { ...contract, hooks: options.hooks ?? { ...hooks, ...format?.hooks } },
            format,
          );
        },
        conflicts: (extensions) => [...slotConflicts(extensions).values()],
      },
    ),
  );
}
