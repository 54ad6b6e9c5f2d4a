import { randomUUID } from 'node:crypto';
import { PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { implementService } from '../../calls/service-handlers.js';
import { clientService } from '../../contract/client-service.js';
import type { FormField } from '../../contract/schemas/ui.js';
import type { Question } from '../../contract/ui-events.js';
import type { UiOptions } from '../../features/ui/api.js';
import { lacking } from './caller.js';
import { Client } from './client.js';

/**
 * For a host's `ui.ask`: puts a question to the MCP client whose call led to it, as an elicitation. It is cancelled if
 * there is no such client, or one that shows no forms.
 */
export const askClient: NonNullable<UiOptions['ask']> = async (question, context) => {
  const caller = Client.callerOf(context);
  const request = { method: 'elicitation/create', params: toElicitation(question) } as const;
  if (!caller || lacking(caller.capabilities, request)) return undefined;
  if (question.fields.some(({ secret }) => secret))
    throw new Error(
      'it asks for a secret, which MCP forbids in a form. Pass it to the extension as a variable.',
    );

  // Random, so that no answer can be given before the question is known.
  const key = randomUUID();
  const { action, content } = (await caller.ask({ [key]: request }, context.signal))[key]!;
  if (action !== 'accept' || !isRecord(content)) return undefined;
  return Object.fromEntries(question.fields.map((field) => [field.key, valueOf(field, content[field.key])]));
};

/** For a host's `services`: lets extensions put MCP's own requests to that client, such as for sampling. */
export const clientRequests = implementService(clientService, {
  describe: (_, context) => ({ capabilities: Client.callerOf(context)?.capabilities }),
  ask(requests, context) {
    const caller = Client.callerOf(context);
    const lacks = Object.values(requests).map((request) => lacking(caller?.capabilities ?? {}, request));
    const requiredCapabilities = Object.assign({}, ...lacks) as object;
    if (!caller || lacks.some(Boolean)) {
      const names = Object.keys(requiredCapabilities).join(' and ');
      throw new PillionError('FEATURE_UNAVAILABLE', {
        extension: context.extension,
        message: `"${context.extension}" needs an MCP client that offers ${names}, and its caller is no such client.`,
        hint: "The service's `describe` tells what the client offers.",
        details: { requiredCapabilities },
      });
    }
    context.pauseDeadline();
    return caller.ask(requests, context.signal);
  },
});

function toElicitation({ extension, title, message, fields }: Question) {
  // A lone field is the question, so accepting without it is no answer.
  const required = fields.filter((field) => field.required ?? fields.length === 1).map(({ key }) => key);
  return {
    message: [title, message].filter(Boolean).join('\n\n') || `"${extension}" asks for this.`,
    requestedSchema: {
      type: 'object',
      properties: Object.fromEntries(fields.map((field) => [field.key, toProperty(field)])),
      required,
    },
    _meta: { 'pillion/extension': extension },
  };
}

function toProperty({ kind, label: title, options = [], default: preset }: FormField) {
  if (kind === 'confirm') return { type: 'boolean', title, default: preset };
  // A form has lists of given choices only.
  if (kind === 'multiselect' && options.length === 0)
    return {
      type: 'string',
      title,
      description: 'With commas between them',
      default: (preset as string[] | undefined)?.join(', '),
    };
  if (kind === 'multiselect')
    return { type: 'array', title, items: { type: 'string', enum: options }, default: preset };
  return {
    type: 'string',
    title,
    default: preset,
    ...(kind === 'select' && options.length > 0 && { enum: options }),
  };
}

function valueOf({ kind }: FormField, value: unknown): unknown {
  if (kind !== 'multiselect' || typeof value !== 'string') return value;
  return value.split(',').flatMap((item) => item.trim() || []);
}
