import { unescape } from 'node:querystring';
import { UriTemplate } from '@modelcontextprotocol/server';
import { checkOptionNames } from '../../base/option-names.js';
import type { ContributionOf } from '../../contract/kind.js';
import { isTemplate, type ResourceAddress, type ResourceResult } from '../../contract/kinds/resources.js';
import { mountCallOptions, type MountCallOptions } from '../kinds/host-with.js';
import type { ServedCalls, ServedKinds } from './api.js';
import { mcpLimits } from './limits.js';
import { offered } from './lists.js';

export interface Match {
  readonly resource: ContributionOf<ServedKinds['resources']>;
  readonly address: ResourceAddress;
}

/** Reads a URI from the resource that has it, or else from the first template that fits it and finds something. */
export async function readResource(
  host: ServedCalls,
  uri: string,
  options: MountCallOptions = {},
): Promise<ResourceResult | undefined> {
  checkOptionNames('readResource', options, mountCallOptions);
  for (const { resource, address } of matchesOf(host, uri)) {
    const result = await host.invoke('resources', resource.id, address, options);
    if (result) return result;
  }
  return undefined;
}

/** The best first. */
export function matchesOf(host: ServedCalls, uri: string): Match[] {
  if (uri.length > mcpLimits.uriLength) return [];
  const rank = ({ resource }: Match) => (resource.fallback ? 2 : Number(isTemplate(resource.uri)));
  return offered(host, 'resources')
    .flatMap((resource) => {
      const variables = variablesOf(resource.uri, uri);
      return variables ? { resource, address: { uri, variables } } : [];
    })
    .sort((a, b) => rank(a) - rank(b));
}

function variablesOf(template: string, uri: string): ResourceAddress['variables'] | undefined {
  if (!isTemplate(template)) return template === uri ? {} : undefined;
  const encoded = new UriTemplate(template).match(uri);
  if (!encoded) return undefined;
  const decoded = Object.entries(encoded).map(([name, value]) => [
    name,
    Array.isArray(value) ? value.map((item) => unescape(item)) : unescape(value),
  ]);
  return Object.fromEntries(decoded);
}
