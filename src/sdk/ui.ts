import { PillionError } from '../base/errors.js';
import { checkOptionNames } from '../base/option-names.js';
import type { FormField, QuestionKind, SurfaceKind, SurfacePayload } from '../contract/schemas/ui.js';
import { unlessAborted } from '../base/signals.js';
import type { Call } from './call.js';
import { runAndReport } from './failures.js';
import { loadSchemas } from './load-schemas.js';

export interface QuestionOptions<Value> {
  /** Shown above the question. */
  readonly title?: string;
  /** What the front end offers at first. It is not the result of a dismissed question. */
  readonly default?: Value;
  /** For a key or a password: the front end masks it, and the host keeps it out of logs and errors. */
  readonly secret?: boolean;
}

/**
 * Publishing resolves to whether the host took the surface, and need not be awaited. Publishing an
 * id again replaces that surface. A question rejects if its call is aborted.
 */
export interface Ui {
  status(this: void, id: string, status: SurfacePayload<'status'>): Promise<boolean>;
  card(this: void, id: string, card: SurfacePayload<'card'>): Promise<boolean>;
  /** Its submits go to the handler of the same id in `forms`. */
  form(this: void, id: string, form: SurfacePayload<'form'>): Promise<boolean>;
  notify(this: void, notification: string | SurfacePayload<'notification'>): Promise<boolean>;

  /** True only for a yes. */
  confirm(this: void, message: string, options?: QuestionOptions<boolean>): Promise<boolean>;
  /** This and the other questions give `undefined` when they are dismissed, or nobody is there to ask. */
  input(this: void, message: string, options?: QuestionOptions<string>): Promise<string | undefined>;
  select<const Choice extends string>(
    this: void,
    message: string,
    choices: readonly Choice[],
    options?: QuestionOptions<NoInfer<Choice>>,
  ): Promise<Choice | undefined>;
  multiselect<const Choice extends string>(
    this: void,
    message: string,
    choices: readonly Choice[],
    options?: QuestionOptions<readonly NoInfer<Choice>[]>,
  ): Promise<Choice[] | undefined>;
  /** Several fields at once. The answers come by key. */
  ask(this: void, form: SurfacePayload<'form'>): Promise<Record<string, unknown> | undefined>;
}

let questionsAsked = 0;

export function createUi(call: Call): Ui {
  async function askOne<Value>(
    kind: QuestionKind,
    message: string,
    options: QuestionOptions<unknown> = {},
    choices?: readonly string[],
  ) {
    checkOptionNames(`ui.${kind}`, options, ['title', 'default', 'secret']);
    const field: FormField = { key: 'value', kind, label: message, default: options.default };
    if (options.secret !== undefined) field.secret = options.secret;
    if (choices) field.options = [...choices];
    const values = await ask(call, kind, { title: options.title, message, fields: [field] });
    return values?.value as Value | undefined;
  }

  return {
    status: (id, status) => publish(call, 'status', id, status),
    card: (id, card) => publish(call, 'card', id, card),
    form: (id, form) => publish(call, 'form', id, form),
    notify: (note) =>
      publish(call, 'notification', 'notification', typeof note === 'string' ? { title: note } : note),
    confirm: async (message, options) => (await askOne('confirm', message, options)) === true,
    input: (message, options) => askOne('input', message, options),
    select: (message, choices, options) => askOne('select', message, options, choices),
    multiselect: (message, choices, options) => askOne('multiselect', message, options, choices),
    ask: (form) => ask(call, 'input', form),
  };
}

function publish(call: Call, kind: SurfaceKind, surfaceId: string, payload: unknown): Promise<boolean> {
  const { host, causeTag: pillion } = call;
  const published = (async () => {
    // With no wait, it is written before the answer of a handler that does not await it.
    if (host.plain) payload = await forPlainHost(kind, payload);
    const params = { surfaceId, ...host.fence, kind, payload, pillion };
    return (await host.request('quick', 'host/ui/publish', params)).accepted;
  })();
  // A failure that nobody awaits is printed, instead of ending the process as an unhandled rejection.
  void runAndReport(`Publishing the ${kind} "${surfaceId}"`, () => published);
  return published;
}

async function ask(call: Call, kind: QuestionKind, payload: SurfacePayload<'form'>) {
  const { host, signal, causeTag: pillion } = call;
  if (host.plain) payload = await forPlainHost('form', payload);
  const params = { surfaceId: `question-${++questionsAsked}`, ...host.fence, kind, payload, pillion };
  const request = () => host.request('question', 'host/ui/request', params, signal);
  const answer = await unlessAborted(signal, request, ({ reason }) => reason);
  return answer.cancelled ? undefined : (answer.values ?? {});
}

/** Pillion names the field that it refuses. A plain host does not, so its payloads are checked here. */
async function forPlainHost<Payload>(kind: SurfaceKind, payload: Payload): Promise<Payload> {
  const { decode, surfacePayloads } = await loadSchemas();
  const { problem } = decode(surfacePayloads[kind], payload, kind);
  if (problem !== undefined) {
    const message = `The ${kind} is not valid: ${problem}.`;
    throw new PillionError('INVALID_PARAMS', { message, hint: 'Correct that field.' });
  }
  if (kind !== 'form') return payload;
  // The flag is an addition of Pillion's, which a plain host would refuse.
  const { fields } = payload as SurfacePayload<'form'>;
  return { ...payload, fields: fields.map(({ secret: _secret, ...field }) => field) };
}
