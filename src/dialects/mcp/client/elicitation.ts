import type { FormField, QuestionKind } from '../../../contract/schemas/ui.js';
import { compileJsonSchema } from '../../../manifest/json-schema.js';
import { objectIn, objectsIn, present, type Json } from './wire.js';

export type Answer = { readonly values?: Json };
type Ask = (question: { surfaceId: string; kind: QuestionKind; payload: object }) => Promise<Answer>;

/** How often a form is shown while its answer does not fit the server's schema. */
const MOST_ATTEMPTS = 3;

let asked = 0;

/** Puts an `elicitation/create` to a person, as a question of the host's UI. */
export async function elicit(params: Json, ask: Ask): Promise<Json> {
  const surfaceId = `elicitation-${++asked}`;
  const message = typeof params.message === 'string' ? params.message : '';
  const schema = objectIn(params.requestedSchema);
  const properties = Object.entries(objectIn(schema.properties));
  const isPage = params.mode === 'url';
  if (isPage || properties.length === 0) {
    const page = isPage ? URL.parse(String(params.url)) : undefined;
    if (isPage && !/^https?:$/.test(page?.protocol ?? '')) return { action: 'decline' };
    const payload = { message: page ? `${message}\n\nOpen ${page.href}` : message, fields: [] };
    const { values } = await ask({ surfaceId, kind: 'confirm', payload });
    if (!values?.value) return { action: values ? 'decline' : 'cancel' };
    return { action: 'accept', ...(!isPage && { content: {} }) };
  }

  const required = Array.isArray(schema.required) ? schema.required : [];
  const fields = properties.map(([key, it]) => new Field(key, objectIn(it), required.includes(key)));
  const check = await compileJsonSchema(schema).catch(() => undefined);
  let [values, problem]: [Json | undefined, string | undefined] = [{}, undefined];
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    const shown = fields.map((field) => field.shown(values?.[field.key]));
    const payload = { message: problem ? `${message}\n\n${problem}` : message, fields: shown };
    ({ values } = await ask({ surfaceId, kind: shown.length === 1 ? shown[0]!.kind : 'input', payload }));
    if (!values) break;
    const content = present(Object.fromEntries(fields.map((it) => [it.key, it.read(values?.[it.key])])));
    problem = check?.problemOf(content, 'answer');
    if (problem === undefined) return { action: 'accept', content };
  }
  return { action: 'cancel' };
}

/** One property of a requested schema as a field of a form, and the way back. */
class Field {
  /** The values to choose from, by what a person is shown. */
  readonly #choices: ReadonlyMap<string, unknown>;

  constructor(
    readonly key: string,
    private readonly property: Json,
    private readonly required: boolean,
  ) {
    this.#choices = choicesOf(property.type === 'array' ? objectIn(property.items) : property);
  }

  /** @param earlier What was entered at the last attempt. */
  shown(earlier: unknown): FormField {
    const { type, title = this.key, description, default: preset } = this.property;
    const options = [...this.#choices.keys()];
    const text = (value: unknown) => options.find((it) => this.#choices.get(it) === value) ?? String(value);
    const offered = (value: unknown) => (Array.isArray(value) ? value.map(text) : text(value));
    const plain = options.length > 0 ? 'select' : 'input';
    return present({
      key: this.key,
      kind: type === 'boolean' ? 'confirm' : type === 'array' ? 'multiselect' : plain,
      label: [title, description].filter((it) => typeof it === 'string').join(': '),
      options: options.length > 0 ? options : undefined,
      default:
        earlier ?? (type === 'boolean' || preset === undefined || preset === null ? preset : offered(preset)),
      required: this.required,
    }) as FormField;
  }

  /** What is left out has its default. Text that is no number stays text, for the schema to refuse. */
  read(value: unknown): unknown {
    const { type, default: preset } = this.property;
    const isNumber = type === 'number' || type === 'integer';
    if (Array.isArray(value)) return value.map((item: string) => this.#choices.get(item) ?? item);
    if (typeof value !== 'string') return value ?? preset;
    if (isNumber ? value.trim() === '' : value === '') return preset;
    return this.#choices.get(value) ?? (isNumber && Number.isFinite(Number(value)) ? Number(value) : value);
  }
}

function choicesOf({ enum: values, enumNames, oneOf, anyOf }: Json): Map<string, unknown> {
  const titles: unknown[] = Array.isArray(enumNames) ? enumNames : [];
  const choices = Array.isArray(values)
    ? values.map((value: unknown, index) => ({ const: value, title: titles[index] }))
    : objectsIn(oneOf ?? anyOf).filter((it) => 'const' in it);
  const titled = new Map(choices.map((it) => [String((it.title ?? it.const) as string), it.const]));
  // Two that have one title could not be told apart.
  return titled.size === choices.length ? titled : new Map(choices.map((it) => [String(it.const), it.const]));
}
