import type { Introspection } from '../../src/host/introspection.js';
import { shorten } from '../../src/base/shorten.js';
import type { Offer } from '../records.js';

const MAX_LISTED = 2_000;
const DESCRIPTION_LENGTH = 160;

/** A generation's contributions, redacted. Of a descriptor only the beginning of its description is kept. */
export function offerOf(
  all: ReturnType<Introspection['contributions']>,
  redact: (text: string) => string,
): Offer {
  const contributions = all.slice(0, MAX_LISTED).map(({ kind, listed }) => {
    const { description } = listed as { description?: unknown };
    return {
      kind,
      id: redact(listed.id),
      extension: listed.extension,
      ...(typeof description === 'string' && {
        description: shorten(redact(description), DESCRIPTION_LENGTH),
      }),
    };
  });
  return { contributions, total: all.length };
}
