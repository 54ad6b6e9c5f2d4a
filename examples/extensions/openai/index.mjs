import { serve } from 'pillion/sdk';
import { chunksOf, requestBody, shorten } from './completions.mjs';
import { eventData } from './sse.mjs';

const MAX_ERROR_CHARS = 2_000;

serve({
  name: 'openai',
  version: '1.0.0',
  providers: {
    // The host offers this as plugin/openai/api/chat.
    'api/chat': {
      tools: true,
      async *stream(request, { config, signal }) {
        const { url, model } = endpointOf(config);
        // A local server may need no key.
        const key = process.env.OPENAI_API_KEY;
        const response = await fetch(url, {
          method: 'POST',
          headers: { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) },
          body: JSON.stringify(requestBody(request, model)),
          redirect: 'error',
          // Cancelling the stream closes the connection, so the endpoint stops generating.
          signal,
        });
        if (!response.ok) yield await httpError(response);
        else if (response.headers.get('content-type')?.includes('text/event-stream')) {
          yield* chunksOf(eventData(untilBroken(response.body)));
        } else {
          throw new Error('The endpoint did not answer with an event stream. Check config.baseUrl.');
        }
      },
    },
  },
});

function endpointOf(config) {
  const { baseUrl, model } = config ?? {};
  if (!/^https?:\/\//.test(baseUrl) || !URL.canParse(baseUrl) || !model || typeof model !== 'string') {
    throw new Error('Give this extension a config of { baseUrl, model }, with an http or https URL.');
  }
  const url = new URL(baseUrl);
  url.pathname = url.pathname.replace(/\/*$/, '/chat/completions');
  return { url, model };
}

/** A connection that breaks is one more way to end early, and `chunksOf` reports them all alike. */
async function* untilBroken(body) {
  try {
    yield* body;
  } catch {}
}

async function httpError({ status, body }) {
  let text = '';
  for await (const piece of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text = shorten(text + piece, MAX_ERROR_CHARS);
    if (text.length > MAX_ERROR_CHARS) break;
  }
  try {
    text = JSON.parse(text).error.message ?? text;
  } catch {
    // A proxy's error page, say, which is shown as it is.
  }
  const advice = status === 401 ? ' Check OPENAI_API_KEY.' : '';
  // "Interrupted" tells the host that trying again may help.
  const code = status === 408 || status === 429 || status >= 500 ? 'provider_interrupted' : 'provider_failed';
  return {
    type: 'error',
    error: { code, message: `The endpoint answered HTTP ${status}: ${text}${advice}` },
  };
}
