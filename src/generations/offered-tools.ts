import { distinctUntilChanged, map, startWith } from 'rxjs';
import type { DialectHost, OfferedTool } from '../ports/dialect.js';
import type { Holds } from './holds.js';

/** The tools of each generation as it becomes the active one. */
export function toolsIn(holds: Holds): DialectHost['tools$'] {
  return holds.changes$.pipe(
    startWith(undefined),
    map(() => holds.active),
    distinctUntilChanged(),
    map((generation) => ({
      tools: (generation?.tables.get('tools')?.entries ?? []).map(({ listed, sidecar }) => ({
        id: listed.id,
        parameters: (listed as Partial<OfferedTool>).parameters,
        owner: sidecar?.spec.extension,
      })),
      isComplete: generation?.isComplete ?? false,
    })),
  );
}
