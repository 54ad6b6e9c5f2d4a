import { beforeEach } from 'vitest';
import { skipped } from './skipped.js';

beforeEach(({ task, skip }) => {
  for (const [reason, names] of Object.entries(skipped))
    if (names.some((name) => task.fullName.includes(name))) skip(reason);
});
