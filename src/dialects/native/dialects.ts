import type { Dialect, Link } from '../../protocol/dialect.js';
import { pillionFormat } from './pillion-manifest.js';
import { reasonixFormat } from './reasonix-manifest.js';
import { NativeSession } from './session.js';

const connect = (link: Link) => new NativeSession(link);

/** Two manifest formats, one wire. */
export const nativeDialects: readonly Dialect[] = [
  { ...pillionFormat, connect },
  { ...reasonixFormat, connect },
];

/** What a v2 manifest may declare, whether or not a service stands behind it. */
export const nativeCapabilities = ['interceptors', 'strategies', 'providers', 'ui', 'events.read'];
