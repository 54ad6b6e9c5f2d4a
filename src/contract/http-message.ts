/** How a Fetch message's headers and body are written as JSON, at both ends of the wire. */

export type HeaderFields = Record<string, string | string[]>;

export interface EncodedBody {
  readonly body: string;
  readonly encoding: 'utf8' | 'base64';
}

/** Cookies that are set stay apart: a comma cannot join them. */
export function fieldsOf(headers: Headers): HeaderFields {
  const cookies = headers.getSetCookie();
  return { ...Object.fromEntries(headers), ...(cookies.length > 0 && { 'set-cookie': cookies }) };
}

export function headersOf(fields: HeaderFields): Headers {
  const headers = new Headers();
  for (const [name, values] of Object.entries(fields))
    for (const value of [values].flat()) headers.append(name, value);
  return headers;
}

export function encodeBytes(bytes: Uint8Array): EncodedBody {
  return {
    body: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64'),
    encoding: 'base64',
  };
}

export function decodeBytes({ body, encoding }: EncodedBody): Buffer<ArrayBuffer> {
  return Buffer.from(body, encoding);
}
