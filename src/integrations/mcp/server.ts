import {
  ResourceNotFoundError,
  type CompleteRequestParams,
  type McpServer,
} from '@modelcontextprotocol/server';
import type { Subscription } from 'rxjs';
import { callTool, toProtocolError } from './call-tool.js';
import { toPromptResult } from './content.js';
import { mcpLimits } from './limits.js';
import type { Endpoint, Mount } from './mount.js';
import { readResource } from './resources.js';
import { SessionCaller } from './session-caller.js';
import { Subscriptions } from './subscriptions.js';

/** Answers a client's requests from the host. */
export function serveRequests(mount: Mount, endpoint: Endpoint): void {
  const { host, lists } = mount;
  const { server } = endpoint;
  const refuse = (thrown: unknown) => Promise.reject(toProtocolError(thrown, endpoint));
  // All of them, whatever is on offer now: a reload may bring any.
  server.registerCapabilities({
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
    completions: {},
    logging: {},
  });

  server.setRequestHandler('tools/list', async () => ({ tools: (await lists.complete()).tools }));
  server.setRequestHandler('prompts/list', async () => ({ prompts: (await lists.complete()).prompts }));
  server.setRequestHandler('resources/list', async () => ({
    resources: (await lists.complete()).resources.single,
  }));
  server.setRequestHandler('resources/templates/list', async () => ({
    resourceTemplates: (await lists.complete()).resources.templates,
  }));

  server.setRequestHandler('tools/call', ({ params }, { mcpReq }) =>
    callTool(mount, endpoint, mcpReq, params),
  );
  server.setRequestHandler('prompts/get', ({ params: { name, arguments: args = {} } }, { mcpReq }) =>
    mount
      .call(endpoint, mcpReq, ['prompts', name, args], (options) =>
        host.invoke('prompts', name, args, options).then(toPromptResult),
      )
      .catch(refuse),
  );
  server.setRequestHandler('resources/read', ({ params: { uri } }, { mcpReq }) =>
    mount
      .call(endpoint, mcpReq, ['resources', uri], async (options) => {
        const result = await readResource(host, uri, options);
        if (!result) throw new ResourceNotFoundError(uri);
        return { contents: result.contents };
      })
      .catch(refuse),
  );
  server.setRequestHandler('completion/complete', ({ params }, { mcpReq }) =>
    complete(mount, params, { scope: endpoint.client?.scope, signal: mcpReq.signal }).catch(refuse),
  );
}

async function complete(
  { host, lists }: Mount,
  { ref, argument, context }: CompleteRequestParams,
  options: { readonly scope: string | undefined; readonly signal: AbortSignal },
) {
  await lists.complete();
  const [kind, id] =
    ref.type === 'ref/prompt' ? (['prompts', ref.name] as const) : (['resources', ref.uri] as const);
  if (host.find(kind, id)?.operations.includes('complete') === false) return { completion: { values: [] } };
  const input = { argument: argument.name, value: argument.value, others: context?.arguments };
  const { values, total, hasMore } = await host.invoke(kind, id, input, {
    ...options,
    operation: 'complete',
  });
  const most = mcpLimits.completions;
  if (values.length <= most) return { completion: { values, total, hasMore } };
  return { completion: { values: values.slice(0, most), total: total ?? values.length, hasMore: true } };
}

/** For a connection that lasts: also tells its client of changes, until it closes. */
export function serveConnection(mount: Mount, endpoint: Required<Endpoint>): Subscriptions {
  const { server, client, era } = endpoint;
  serveRequests(mount, endpoint);
  client.connection = era === 'legacy' ? new SessionCaller(server) : undefined;
  const notify = (notification: Parameters<McpServer['server']['notification']>[0]) =>
    void server.notification(notification).catch(mount.report);
  const notices = mount.lists.changed$.subscribe((list) =>
    notify({ method: `notifications/${list}/list_changed` }),
  );
  server.onclose = () => notices.unsubscribe();

  const subscriptions = new Subscriptions(mount, client.scope, (uri) =>
    notify({ method: 'notifications/resources/updated', params: { uri } }),
  );
  const subscribed = new Map<string, Subscription>();
  server.setRequestHandler('resources/subscribe', async ({ params: { uri } }) => {
    if (!subscribed.has(uri)) {
      subscribed.set(uri, subscriptions.add([uri]));
      notices.add(subscribed.get(uri));
    }
    await mount.lists.complete();
    return {};
  });
  server.setRequestHandler('resources/unsubscribe', ({ params: { uri } }) => {
    subscribed.get(uri)?.unsubscribe();
    subscribed.delete(uri);
    return {};
  });
  return subscriptions;
}
