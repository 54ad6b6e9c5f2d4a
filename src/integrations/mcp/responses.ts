/** An HTTP error, in the form that MCP clients show. */
export function refusal(status: number, message: string, headers?: Record<string, string>): Response {
  return Response.json({ jsonrpc: '2.0', id: null, error: { code: -32000, message } }, { status, headers });
}

/** The same response. `onEnd` is called when its body has been sent, or its client has gone. */
export function untilEnd(response: Response, { signal }: Request, onEnd: () => void): Response {
  if (!response.body) return (onEnd(), response);
  const { readable, writable } = new TransformStream();
  void response.body.pipeTo(writable, { signal }).then(onEnd, onEnd);
  return new Response(readable, response);
}
