import { isRecord } from '../../base/json.js';
import { hidden, markAsSecret } from '../../base/known-secrets.js';
import type { FormField, SurfacePayload } from '../../contract/schemas/ui.js';
import type { Validation } from '../../base/validate.js';
import { suggest } from '../../base/suggest.js';
import type { Publication } from './payloads.js';

/** The defaults of a form's secret fields, and any values for them, as `Sidecar.conceal` takes them. */
export function secretsOf({ fields }: SurfacePayload<'form'>, values: Record<string, unknown> = {}) {
  return markAsSecret(fields.flatMap((field) => (field.secret ? [field.default, values[field.key]] : [])));
}

export type Clean = (text: string) => string;

/** A form as a person sees it, with the way back from what they enter to what the extension sent. */
export class ShownForm {
  readonly payload: SurfacePayload<'form'>;
  readonly #fields: ReadonlyMap<string, ShownField>;

  constructor(sent: SurfacePayload<'form'>, clean: Clean) {
    const fields = sent.fields.map((field) => new ShownField(field, clean));
    this.#fields = new Map(fields.map((field) => [field.sent.key, field]));
    this.payload = {
      ...cleaned(sent, ['title', 'message'], clean),
      fields: fields.map(({ shown }) => shown),
    };
  }

  /** Checks values against the fields. No problem repeats a value, which may be a secret. */
  read(values: unknown, { complete }: { readonly complete: boolean }): Validation<Record<string, unknown>> {
    if (!isRecord(values)) return { problem: 'values: expected an object with a member for each field' };
    const read = new Map<string, unknown>();
    for (const [key, value] of Object.entries(values)) {
      if (value === undefined) continue;
      const field = this.#fields.get(key);
      if (!field)
        return { problem: `values.${key}: there is no such field. ${suggest(key, this.#fields.keys())}` };
      const original = field.original(value);
      if (original === undefined) return { problem: `values.${key}: expected ${field.expected}` };
      read.set(key, original);
    }
    const missing = [...this.#fields.values()].find(
      ({ sent }) => sent.required && isEmpty(read.get(sent.key)),
    );
    if (complete && missing) return { problem: `values.${missing.sent.key}: is required` };
    return { value: Object.fromEntries(read) };
  }
}

class ShownField {
  readonly shown: FormField;
  /** From each text that is shown to the one that was sent: the options, or the default of a free field. */
  readonly #originals = new Map<string, string>();
  readonly #isChoice: boolean;
  /** Its default is shown with a secret taken out, which an edit of that text cannot bring back. */
  #isMasked = false;

  constructor(
    readonly sent: FormField,
    clean: Clean,
  ) {
    const { default: preset, options, ...rest } = cleaned(sent, ['label'], clean);
    const labels = labelsOf(options ?? [], clean);
    this.#isChoice = sent.kind !== 'input' && labels.size > 0;
    for (const [option, label] of labels) this.#originals.set(label, option);

    const show = (text: string) => {
      const shown = labels.get(text) ?? clean(text);
      if (this.#isChoice) return shown;
      this.#originals.set(shown, text);
      this.#isMasked ||= shown !== text && shown.includes(hidden);
      return shown;
    };
    let offered = preset;
    if (typeof preset === 'string' || typeof preset === 'number') offered = show(String(preset));
    else if (isTextList(preset)) offered = preset.map(show);

    this.shown = {
      ...rest,
      ...(options && { options: [...labels.values()] }),
      // The wire allows any JSON here. What would not do as an answer is of no use to a front end.
      ...(this.original(offered) !== undefined && { default: offered }),
    };
  }

  get expected(): string {
    const { kind } = this.sent;
    if (kind === 'confirm') return 'true or false';
    if (this.#isMasked)
      return `its default as it is, or ${kind === 'multiselect' ? 'strings' : 'a string'} without "${hidden}"`;
    if (kind === 'multiselect') return `a list of ${this.#isChoice ? 'its options' : 'strings'}`;
    return this.#isChoice ? 'one of its options' : 'a string';
  }

  /** Nothing, if the value does not fit. */
  original(value: unknown): unknown {
    const { kind } = this.sent;
    if (kind === 'confirm') return typeof value === 'boolean' ? value : undefined;
    const isOwn = (text: string) => !this.#isChoice && !(this.#isMasked && text.includes(hidden));
    const back = (text: string) => this.#originals.get(text) ?? (isOwn(text) ? text : undefined);
    if (kind !== 'multiselect') return typeof value === 'string' ? back(value) : undefined;
    const chosen = isTextList(value) ? [...new Set(value)].map(back) : undefined;
    return chosen?.includes(undefined) ? undefined : chosen;
  }
}

/** The payload with every text that a person reads cleaned. Ids and keys of form fields stay as they are. */
export function present({ kind, payload }: Publication, clean: Clean): { payload: object; form?: ShownForm } {
  switch (kind) {
    case 'status':
      return { payload: cleaned(payload, ['label', 'detail'], clean) };
    case 'notification':
      return { payload: cleaned(payload, ['title', 'body'], clean) };
    case 'card': {
      const { fields, actions } = payload;
      return {
        payload: {
          ...cleaned(payload, ['title', 'markdown', 'text'], clean),
          ...(fields && { fields: fields.map((row) => cleaned(row, ['key', 'value'], clean)) }),
          ...(actions && { actions: actions.map((action) => cleaned(action, ['label'], clean)) }),
        },
      };
    }
    case 'form': {
      const form = new ShownForm(payload, clean);
      return { payload: form.payload, form };
    }
  }
}

function cleaned<T extends object>(sent: T, texts: readonly (keyof T)[], clean: Clean): T {
  const given = Object.entries(sent).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    given.map(([name, value]) => [name, texts.includes(name as keyof T) ? clean(value as string) : value]),
  ) as T;
}

/** Cleaning can make two options look alike. A number then tells them apart. */
function labelsOf(options: readonly string[], clean: Clean): Map<string, string> {
  const labels = new Map([...new Set(options)].map((option) => [option, clean(option)]));
  const taken = new Set([...labels].flatMap(([option, label]) => (option === label ? [label] : [])));
  let number = 1;
  for (const [option, text] of labels) {
    if (option === text) continue;
    let label = text;
    while (taken.has(label)) label = `${text} (${++number})`;
    taken.add(label);
    labels.set(option, label);
  }
  return labels;
}

function isTextList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === 'string');
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === '' || (Array.isArray(value) && value.length === 0);
}
