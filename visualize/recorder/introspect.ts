import { PillionError } from '../../src/base/errors.js';
import type { Introspection } from '../../src/host/introspection.js';

export function introspect(host: unknown): Introspection {
  const inner = (host as Record<symbol, Introspection | undefined> | null | undefined)?.[
    Symbol.for('pillion.introspection')
  ];
  if (inner) return inner;
  throw new PillionError('INVALID_OPTIONS', {
    message: 'The inspector was given something that is not a host.',
    hint: 'Pass the object that createHost() returned, not a pin or a copy.',
  });
}
