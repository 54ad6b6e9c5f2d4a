import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { programs } from '../support/programs.js';

test('CI installs every program that a test may be skipped for', () => {
  const script = readFileSync(join(import.meta.dirname, '../../.ci/run'), 'utf8');
  const installed = [...script.matchAll(/\|\| missing\+=\(([\w-]+)/g)].map(([, name]) => name);
  expect(installed.toSorted()).toEqual(['chromium', ...Object.keys(programs)].toSorted());
});
