import { useId } from 'preact/hooks';
import type { FormField } from '../../../src/contract/schemas/ui.js';
import type { Surface } from '../../../src/contract/ui-events.js';
import { useKept } from '../kept.js';
import { useOnce } from './ask.js';
import type { PanelProps } from './parts.js';

export function Form({ form, ask }: { form: Surface<'form'>; ask: PanelProps['ask'] }) {
  const { extension, surfaceId: surface, scope, payload } = form;
  // By field, so that a form which is published again keeps what was typed into those that are as they were.
  const [draft, keep] = useKept<Record<string, Value>>(JSON.stringify(['form', scope, form.key]));
  const valueOf = (field: FormField) => draft?.[JSON.stringify(field)] ?? initialValue(field);
  const values = Object.fromEntries(payload.fields.flatMap((field) => answerOf(field, valueOf(field))));
  const request = { type: 'ui.submit', extension, surface, scope, values } as const;
  const once = useOnce(request);

  async function submit(event: Event) {
    event.preventDefault();
    const result = await ask?.(request);
    if (result?.ok && (result.value as { accepted: boolean }).accepted) keep(undefined);
  }

  return (
    <form
      onSubmit={(event) => void submit(event)}
      onKeyDown={(event) => event.target instanceof HTMLInputElement && once.onKeyDown(event)}
    >
      <fieldset disabled={!ask}>
        {payload.fields.map((field) => (
          <Field
            field={field}
            value={valueOf(field)}
            onChange={(value) => keep({ ...draft, [JSON.stringify(field)]: value })}
          />
        ))}
        <div class="actions">
          <button class="primary" {...once}>
            Submit
          </button>
        </div>
      </fieldset>
    </form>
  );
}

type Value = boolean | string | readonly string[];

/** Without options a choice is free: one text, or a text for each line. */
const isFreeList = ({ kind, options }: FormField) => kind === 'multiselect' && !options?.length;

function initialValue(field: FormField): Value {
  const { kind, default: given } = field;
  if (kind === 'confirm') return given === true;
  if (kind !== 'multiselect') return typeof given === 'string' ? given : '';
  const chosen = Array.isArray(given) ? given.map(String) : [];
  return isFreeList(field) ? chosen.join('\n') : chosen;
}

/** Nothing, for a choice that was not made. */
function answerOf(field: FormField, value: Value): [string, unknown][] {
  if (isFreeList(field)) {
    const lines = String(value)
      .split('\n')
      .filter((line) => line.trim());
    // A default's items may have line breaks of their own.
    return [[field.key, value === initialValue(field) ? (field.default ?? lines) : lines]];
  }
  return value === '' && field.kind !== 'input' ? [] : [[field.key, value]];
}

function Field({
  field,
  value,
  onChange,
}: {
  field: FormField;
  value: Value;
  onChange: (to: Value) => void;
}) {
  const id = useId();
  const { key, kind, label = key, options = [], required } = field;
  if (typeof value === 'boolean')
    return <Tick label={label} checked={value} onChange={() => onChange(!value)} />;
  if (typeof value !== 'string') {
    const toggle = (option: string) =>
      onChange(options.filter((it) => (it === option ? !value.includes(it) : value.includes(it))));
    return (
      <fieldset class="choices">
        <legend class="text">{label}</legend>
        {options.map((option) => (
          <Tick label={option} checked={value.includes(option)} onChange={() => toggle(option)} />
        ))}
      </fieldset>
    );
  }
  return (
    <div class="field">
      <label class="text" for={id}>
        {label}
      </label>
      {isFreeList(field) ? (
        <textarea
          id={id}
          placeholder="One on each line"
          required={required}
          value={value}
          onInput={(it) => onChange(it.currentTarget.value)}
        />
      ) : kind === 'select' && options.length > 0 ? (
        <select id={id} required={required} value={value} onChange={(it) => onChange(it.currentTarget.value)}>
          <option value="">Choose…</option>
          {options.map((option) => (
            <option value={option}>{option}</option>
          ))}
        </select>
      ) : (
        <input
          id={id}
          {...(field.secret ? ({ type: 'password' } as const) : ({ type: 'text' } as const))}
          autocomplete="off"
          required={required}
          value={value}
          onInput={(it) => onChange(it.currentTarget.value)}
        />
      )}
    </div>
  );
}

function Tick({ label, checked, onChange }: { label: string; checked: boolean; onChange: () => void }) {
  return (
    <label class="text">
      <input type="checkbox" checked={checked} onChange={onChange} /> {label}
    </label>
  );
}
