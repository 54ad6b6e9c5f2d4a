export { createCatalog, type CatalogOptions } from '../host/create-catalog.js';
export type {
  Catalog,
  CatalogRecord,
  Copy,
  DeclaredContribution,
  Discovery,
  Finding,
  InstallOptions,
  Origin,
  Override,
  Pending,
  Permissions,
  Policy,
  Preview,
  Progress,
  RecordState,
  Source,
  Stage,
  Trust,
  Uninstalled,
  UninstallOptions,
  UpdateOptions,
} from '../catalog/api.js';
export type { Asset, DeclaredProvider, UiHint } from '../ports/descriptor.js';
export { PillionError, type ErrorCode, type ErrorJson } from '../base/errors.js';
export type { ExtensionLimits, RunSettings, SandboxOptions } from '../ports/run-settings.js';
