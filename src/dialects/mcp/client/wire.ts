// The names and numbers of MCP that the client needs.
import { isRecord } from '../../../base/json.js';

export type Json = Record<string, unknown>;

/** The revisions that open with `initialize`, the latest first. */
export const OLD_REVISIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05', '2024-10-07'];
/** The stateless one. */
export const NEW_REVISION = '2026-07-28';

export const mcpCodes = {
  methodNotFound: -32601,
  invalidParams: -32602,
  resourceNotFound: -32002,
  capabilityLacking: -32021,
  unsupportedVersion: -32022,
} as const;

export const objectIn = (value: unknown): Json => (isRecord(value) ? value : {});

export const objectsIn = (value: unknown): Json[] => (Array.isArray(value) ? value.filter(isRecord) : []);

/** Many servers write `null` for what they mean to leave out. An object without one is not copied. */
export function present(object: Json): Json {
  if (Object.values(object).every((value) => value !== null && value !== undefined)) return object;
  return Object.fromEntries(
    Object.entries(object).filter(([, value]) => value !== null && value !== undefined),
  );
}
