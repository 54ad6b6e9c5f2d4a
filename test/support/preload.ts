// `settle()` sees Node read a module that a host loads at first use, but not vitest transform its source.
import { pillion } from '../../src/dialects/native/dialect.js';

await pillion.connector();
