// What the server scenarios ask for by name, on the official library. With the argument `reject`, it is stateless only.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CLIENT_CAPABILITIES_META_KEY,
  completable,
  fromJsonSchema,
  inputRequired,
  McpServer,
  ResourceTemplate,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const data =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';
const text = (it) => ({ type: 'text', text: it });
const image = { type: 'image', data, mimeType: 'image/png' };
const embedded = (uri = 'test://embedded') => ({
  type: 'resource',
  resource: { uri, mimeType: 'text/plain', text: 'text' },
});
const result = (...content) => ({ content });
const said = (...blocks) => ({ messages: blocks.map((content) => ({ role: 'user', content })) });
const string = { type: 'string' };

const form = (properties) => ({
  method: 'elicitation/create',
  params: { message: 'Fill this in', requestedSchema: { type: 'object', properties } },
});
const name = form({ name: string });
const sampling = {
  method: 'sampling/createMessage',
  params: { messages: [{ role: 'user', content: text('Hello') }], maxTokens: 100 },
};
const roots = { method: 'roots/list', params: {} };
const options = ['option1', 'option2', 'option3'];
const titled = options.map((value) => ({ const: value, title: value.toUpperCase() }));

/** A handler that asks these, round by round, and then tells the last answers. */
function asking(rounds, finish = result) {
  return ({ mcpReq }) => {
    const round = Number(mcpReq.requestState() ?? 0);
    if (round < rounds.length)
      return inputRequired({ inputRequests: rounds[round], requestState: `${round + 1}` });
    return finish(text(`state-ok ${JSON.stringify(mcpReq.inputResponses)}`));
  };
}

async function logging({ mcpReq }) {
  for (const message of ['started', 'working', 'done'])
    await mcpReq.log('info', message).then(() => sleep(50));
  return result(text('logged'));
}

function changing(register) {
  let count = 0;
  return (_, server) => (register(server, `added_${++count}`), result(text('changed')));
}

const tools = {
  test_simple_text: () => result(text('This is a simple text response for testing.')),
  test_image_content: () => result(image),
  test_audio_content: () => result({ type: 'audio', data, mimeType: 'audio/wav' }),
  test_embedded_resource: () => result(embedded()),
  test_multiple_content_types: () => result(text('mixed'), image, embedded()),
  test_tool_with_logging: logging,
  test_logging_tool: logging,
  test_error_handling: () => ({ ...result(text('It failed, as asked.')), isError: true }),
  test_reconnection: () => result(text('ok')),
  async test_tool_with_progress({ mcpReq }) {
    const { progressToken } = mcpReq._meta ?? {};
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      await mcpReq.notify({
        method: 'notifications/progress',
        params: { progressToken, progress, total: 100 },
      });
      await sleep(50);
    }
    return result(text('done'));
  },
  test_trigger_tool_change: changing((server, id) =>
    server.registerTool(id, { description: id }, () => result()),
  ),
  test_trigger_prompt_change: changing((server, id) =>
    server.registerPrompt(id, { description: id }, () => said()),
  ),
  test_sampling: asking([{ sampling }]),
  test_elicitation: asking([{ user: form({ username: string, email: string }) }]),
  test_elicitation_sep1034_defaults: asking([
    {
      user: form({
        name: { ...string, default: 'John Doe' },
        age: { type: 'integer', default: 30 },
        score: { type: 'number', default: 95.5 },
        status: { ...string, enum: ['active', 'inactive', 'pending'], default: 'active' },
        verified: { type: 'boolean', default: true },
      }),
    },
  ]),
  test_elicitation_sep1330_enums: asking([
    {
      choices: form({
        untitledSingle: { ...string, enum: options },
        titledSingle: { ...string, oneOf: titled },
        legacyEnum: { ...string, enum: ['opt1', 'opt2', 'opt3'], enumNames: options },
        untitledMulti: { type: 'array', items: { ...string, enum: options } },
        titledMulti: { type: 'array', items: { anyOf: titled } },
      }),
    },
  ]),
  test_missing_capability: asking([{ sampling }]),
  test_streaming_elicitation: asking([{ name }]),
  test_input_required_result_elicitation: asking([{ user_name: name }]),
  test_input_required_result_sampling: asking([{ sampling }]),
  test_input_required_result_list_roots: asking([{ roots }]),
  test_input_required_result_request_state: asking([{ confirm: name }]),
  test_input_required_result_tampered_state: asking([{ confirm: name }]),
  test_input_required_result_multiple_inputs: asking([{ name, sampling, roots }]),
  test_input_required_result_multi_round: asking([{ first: name }, { second: name }]),
  test_input_required_result_capabilities(context) {
    const has = context.mcpReq.envelope[CLIENT_CAPABILITIES_META_KEY];
    return asking([{ ...(has.sampling && { sampling }), ...(has.elicitation && { name }) }])(context);
  },
};

const schemas = {
  test_custom_headers: { type: 'object', properties: { region: { ...string, 'x-mcp-header': 'Region' } } },
  json_schema_2020_12_tool: {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    type: 'object',
    $defs: {
      address: { $anchor: 'addressDef', type: 'object', properties: { street: string, city: string } },
    },
    properties: {
      name: string,
      address: { $ref: '#/$defs/address' },
      contactMethod: { ...string, enum: ['phone', 'email'] },
      phone: string,
      email: string,
    },
    allOf: [{ anyOf: [{ required: ['phone'] }, { required: ['email'] }] }],
    if: { properties: { contactMethod: { const: 'phone' } }, required: ['contactMethod'] },
    // oxlint-disable-next-line no-thenable -- a keyword of JSON Schema
    then: { required: ['phone'] },
    else: { required: ['email'] },
    additionalProperties: false,
  },
};

const prompts = {
  test_simple_prompt: [undefined, () => said(text('Hello'))],
  test_prompt_with_arguments: [
    z.object({ arg1: completable(z.string(), (value) => [`${value}is`]), arg2: z.string() }),
    ({ arg1, arg2 }) => said(text(`arg1='${arg1}', arg2='${arg2}'`)),
  ],
  test_prompt_with_embedded_resource: [
    z.object({ resourceUri: z.string() }),
    ({ resourceUri }) => said(embedded(resourceUri), text('Read this')),
  ],
  test_prompt_with_image: [undefined, () => said(image, text('Look at this'))],
  test_input_required_result_prompt: [undefined, asking([{ user_context: name }], said)],
};

const resources = [
  ['test://static-text', () => ({ mimeType: 'text/plain', text: 'text' })],
  ['test://static-binary', () => ({ mimeType: 'image/png', blob: data })],
  ['test://watched-resource', () => ({ mimeType: 'text/plain', text: 'watched' })],
  [
    new ResourceTemplate('test://template/{id}/data', { list: undefined }),
    (variables) => ({ mimeType: 'application/json', text: JSON.stringify(variables) }),
  ],
];

function createServer() {
  const capabilities = { logging: {}, resources: { subscribe: true } };
  const server = new McpServer({ name: 'fixture', version: '1.0.0' }, { capabilities });
  const description = 'For the conformance suite';
  for (const [id, run] of Object.entries(tools))
    server.registerTool(id, { description }, (context) => run(context, server));
  for (const [id, schema] of Object.entries(schemas))
    server.registerTool(id, { description, inputSchema: fromJsonSchema(schema) }, () => result(text('ok')));
  for (const [id, [argsSchema, get]] of Object.entries(prompts))
    server.registerPrompt(id, { description, argsSchema }, get);
  for (const [index, [uri, read]] of resources.entries())
    server.registerResource(`resource-${index}`, uri, { description }, ({ href }, variables) => ({
      contents: [{ uri: href, ...read(variables) }],
    }));
  for (const method of ['resources/subscribe', 'resources/unsubscribe'])
    server.server.setRequestHandler(method, () => ({}));
  return server;
}

serveStdio(createServer, { legacy: process.argv[2] });
