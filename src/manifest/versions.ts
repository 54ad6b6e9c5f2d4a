import type { Operator, SemVer } from 'semver';
import cmp from 'semver/functions/cmp.js';
import parse from 'semver/functions/parse.js';

/** Clauses that must all hold. */
export type VersionRange = readonly { readonly operator: Operator; readonly version: SemVer }[];

/** SemVer with an optional `v`, where `1` and `1.2` stand for `1.0.0` and `1.2.0`. */
export function parseVersion(text: string): SemVer | undefined {
  const bare = text.trim().replace(/^v/i, '');
  if (!/^\d/.test(bare)) return undefined;
  const padding = /^\d+$/.test(bare) ? '.0.0' : /^\d+\.\d+$/.test(bare) ? '.0' : '';
  return parse(bare + padding) ?? undefined;
}

/** Comparisons separated by commas, as in `>=1.2, <2`. A bare version is exact. */
export function parseRange(text: string): VersionRange | undefined {
  const range = [];
  for (const clause of text.split(',').map((each) => each.trim())) {
    const operator = /^(?:[<>=]=?)?/.exec(clause)?.[0] ?? '';
    const version = parseVersion(clause.slice(operator.length));
    if (!version) return undefined;
    range.push({ operator: operator as Operator, version });
  }
  return range;
}

/** Unlike npm's ranges, these take a prerelease wherever it sorts. */
export function inRange(version: SemVer, range: VersionRange): boolean {
  return range.every((clause) => cmp(version, clause.operator, clause.version));
}
