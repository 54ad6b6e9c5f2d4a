import { randomInt } from 'node:crypto';

/** A run's id names its folder, and is one link in a comma-joined chain. */
export const RUN_ID = /^[^./\\,\s\p{Cc}][^/\\,\p{Cc}]{0,199}$/u;

export const ancestorsIn = (parentRunId: string) => parentRunId.split(',').flatMap((id) => id.trim() || []);

const SUFFIXES = 1e9;
let suffix = randomInt(SUFFIXES);

/** As `tasks-host-20250131-120000-012345678`. The last part counts on from a random start, so none comes twice. */
export function newRunId(label: string): string {
  const time = new Date().toISOString().slice(0, 19).replaceAll(/[-:]/g, '').replace('T', '-');
  suffix = (suffix + 1) % SUFFIXES;
  return `${label}-${time}-${String(suffix).padStart(9, '0')}`;
}
