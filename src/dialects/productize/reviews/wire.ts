import type { ExtensionDescriptor } from '../../../ports/descriptor.js';
import type { InvokeRequest, Offer } from '../../../ports/peer.js';
import { isRecord } from '../../../base/json.js';
import { REVIEW_KIND } from '../manifest.js';
import { followAliases, keyOf, reviewNamesOf } from './names.js';

/** The handshake has shown that the process has just the providers that its manifest declares. */
export function reviewOffer(extension: ExtensionDescriptor): Offer | undefined {
  const names = new Map(reviewNamesOf(extension).map((each) => [keyOf(each.name), each]));
  const all = [...names.values()];
  const contributions = all
    .filter(({ target }) => target === undefined)
    .map(({ name: id, label }) => {
      const aliases = all.flatMap(({ name }) =>
        name !== id && followAliases(name, names) === keyOf(id) ? name : [],
      );
      const descriptor = { ...(label && { label }), ...(aliases.length > 0 && { aliases }) };
      return { kind: REVIEW_KIND, id, descriptor, operations: ['fetch', 'resolve'] };
    });
  return contributions.length > 0 ? { contributions } : undefined;
}

export async function invokeReview(
  { id: provider, operation, inputJson = '{}' }: InvokeRequest,
  request: (method: string, params: object) => Promise<unknown>,
): Promise<unknown> {
  const params = { provider, ...(JSON.parse(inputJson) as object) };
  if (operation === 'resolve') return request('resolve_issues', params);
  // On this wire, null is an empty list or an absent field.
  const comments = (await request('fetch_reviews', params)) ?? [];
  return Array.isArray(comments) ? comments.map(withoutNulls) : comments;
}

function withoutNulls(value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([, it]) => it !== null)) : value;
}
