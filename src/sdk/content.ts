import { messageOf } from '../base/errors.js';
import { parseJson } from '../base/json.js';
import { formatBytes, wireLimits } from '../base/limits.js';
import type { ParamsOf } from '../protocol/v2/methods.js';
import type { ContentDescriptor } from '../protocol/v2/intercept.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import type { HostLink } from './host-link.js';
import { loadSchemas } from './load-schemas.js';

type Carrier = ParamsOf<'extension/event'>;

/** Whether a payload can go to its handler as it came. */
export function isComplete(host: HostLink, { externalized }: Carrier): boolean {
  return !host.plain && !externalized?.length;
}

/** The payload as a handler expects it: fetched if it came as a reference, and with all its fields. */
export async function completePayload(host: HostLink, carrier: Carrier): Promise<unknown> {
  const { withZeroValues } = await loadSchemas();
  const payload = carrier.externalized?.length ? await read(host, referenceIn(carrier)) : carrier.payload;
  return host.plain ? withZeroValues(carrier.event, payload) : payload;
}

function referenceIn({ payload, externalized = [] }: Carrier): ContentDescriptor {
  const [descriptor] = externalized;
  if (externalized.length > 1 || descriptor?.jsonPointer !== '/payload') {
    throw broken('there must be exactly one, for "/payload"');
  }
  if (payload !== null && payload !== undefined) throw broken('an inline payload stands beside it');
  if (descriptor.totalBytes > wireLimits.contentObjectBytes) {
    const limit = formatBytes(wireLimits.contentObjectBytes);
    throw WireError.of('frame_too_large', `The payload is over the content limit of ${limit}.`);
  }
  return descriptor;
}

async function read(host: HostLink, { contentRef, totalBytes, sha256 }: ContentDescriptor): Promise<unknown> {
  const { contentReadResult, decode } = await loadSchemas();
  const pages: Buffer[] = [];
  for (let offset = 0, more = true; more;) {
    const answer = await host.request('quick', 'host/content/read', { contentRef, offset });
    const decoded = decode(contentReadResult, answer, 'page');
    if (decoded.problem !== undefined) throw broken(decoded.problem);
    const page = decoded.value;
    if (page.contentRef !== contentRef || page.offset !== offset) throw broken('another page was sent');
    if (page.totalBytes !== totalBytes || page.sha256 !== sha256) throw broken('a page is of other content');

    const bytes = Buffer.from(page.dataBase64, 'base64');
    if (bytes.length > wireLimits.contentPageBytes) throw broken('a page is over the page limit');
    pages.push(bytes);
    offset += bytes.length;
    more = page.nextOffset !== undefined;
    if (more && (bytes.length === 0 || page.nextOffset !== offset))
      throw broken('the pages do not follow on');
    if (more ? offset > totalBytes : offset !== totalBytes) throw broken('its size is not as stated');
  }
  const content = Buffer.concat(pages);
  const digest = process.getBuiltinModule('node:crypto').createHash('sha256').update(content).digest('hex');
  if (digest !== sha256) throw broken('its SHA-256 is not as stated');
  try {
    return parseJson(new TextDecoder('utf-8', { fatal: true }).decode(content), 'payload');
  } catch (thrown) {
    throw broken(thrown instanceof SyntaxError ? 'its content is not JSON' : messageOf(thrown));
  }
}

function broken(problem: string): WireError {
  return WireError.of('protocol_error', `The host sent a bad content reference: ${problem}.`);
}
