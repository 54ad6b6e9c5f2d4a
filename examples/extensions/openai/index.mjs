import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { fromLanguageModel } from 'pillion/ai-sdk/provider';
import { serve } from 'pillion/sdk';

const MAX_EVENT_BYTES = 4 * 1024 * 1024;

serve({
  name: 'openai',
  version: '1.0.0',
  // The host offers this as plugin/openai/api/chat.
  providers: { 'api/chat': fromLanguageModel(({ config }) => modelOf(config ?? {}), { vision: true }) },
});

function modelOf({ baseUrl, model, maxTokensField = 'max_completion_tokens' }) {
  if (!/^https?:\/\//.test(baseUrl) || !URL.canParse(baseUrl) || !model || typeof model !== 'string') {
    throw new Error('Give this extension a config of { baseUrl, model }, with an http or https URL.');
  }
  const { origin, pathname, searchParams } = new URL(baseUrl);
  const provider = createOpenAICompatible({
    name: 'openai',
    baseURL: origin + pathname,
    queryParams: Object.fromEntries(searchParams),
    // A local server may need no key.
    apiKey: process.env.OPENAI_API_KEY,
    includeUsage: true,
    supportsStructuredOutputs: true,
    // Reasoning models refuse max_tokens.
    transformRequestBody: ({ max_tokens, ...body }) => ({ ...body, [maxTokensField]: max_tokens }),
    fetch: fetchEvents,
  });
  return provider(model);
}

/** A wrong URL should say so, and should not send the conversation elsewhere. */
async function fetchEvents(url, init) {
  const response = await fetch(url, { ...init, redirect: 'manual' });
  if (!response.ok || response.headers.get('content-type')?.includes('text/event-stream'))
    return new Response(response.body?.pipeThrough(boundedEvents()), response);
  await response.body?.cancel();
  throw new Error('The endpoint did not answer with an event stream. Check config.baseUrl.');
}

/** The provider keeps an event until a blank line ends it, however long it grows. */
function boundedEvents() {
  let size = 0;
  let tail = '';
  return new TransformStream({
    transform(bytes, controller) {
      const text = tail + Buffer.from(bytes).toString('latin1');
      tail = text.slice(-2);
      size = /\n\r?\n|\r\r/.test(text) ? 0 : size + bytes.length;
      if (size > MAX_EVENT_BYTES) throw new Error('The endpoint sent an event of more than 4 MiB.');
      controller.enqueue(bytes);
    },
  });
}
