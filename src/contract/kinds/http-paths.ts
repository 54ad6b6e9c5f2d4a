/** No contribution's id is longer. */
const LONGEST_ID = 512;
const MOST_DECODINGS = 3;
const ENCODED = /(?:%[0-9a-f]{2})+/gi;

/**
 * The segments that a path has for the most lenient reader: decoded again and again, with `\` as `/`, and without
 * empty ones. Nothing if that reader could end up elsewhere: dot segments, control characters, bytes that are not UTF-8.
 */
export function segmentsOf(path: string): string[] | undefined {
  let decoded = path;
  try {
    for (let pass = 0; pass < MOST_DECODINGS; pass++) decoded = decoded.replace(ENCODED, decodeURIComponent);
  } catch {
    return undefined;
  }
  if (!path.startsWith('/') || decoded.search(ENCODED) >= 0 || /\p{Cc}/u.test(decoded)) return undefined;
  const segments = decoded.split(/[/\\]/).filter(Boolean);
  return segments.some((segment) => /^\.\.?(?:;|$)/.test(segment)) ? undefined : segments;
}

/** The ids of the routes that could serve a path, best first. Their number depends on the path alone. */
export function routeIdsFor(path: string): string[] {
  const segments = segmentsOf(path);
  if (!segments) return [];
  const ids = ['/*'];
  let prefix = '';
  for (const segment of segments) {
    prefix += `/${segment}`;
    if (prefix.length > LONGEST_ID) return ids.reverse();
    ids.push(`${prefix}/*`);
  }
  return [prefix || '/', ...ids.reverse()];
}

/** Whether every request for `inner` also lies under the prefix `outer`. */
export function isUnder(inner: string, outer: string): boolean {
  return outer === '/' || `${inner}/`.toLowerCase().startsWith(`${outer}/`.toLowerCase());
}
