import { useId, useState } from 'preact/hooks';
import type { FormField } from '../../../src/contract/schemas/ui.js';
import type { Surface } from '../../../src/contract/ui-events.js';
import type { PanelProps } from './parts.js';

export function Form({ form, ask }: { form: Surface<'form'>; ask: PanelProps['ask'] }) {
  const { extension, surfaceId: surface, scope, payload } = form;
  const [values, setValues] = useState(() => payload.fields.map(initialValue));
  const [isSending, setSending] = useState(false);

  function submit(event: Event) {
    event.preventDefault();
    if (!ask || isSending) return;
    setSending(true);
    const given = payload.fields
      .map(({ key }, index) => [key, values[index]] as const)
      .filter(([, value], index) => value !== '' || payload.fields[index]?.kind === 'input');
    const request = {
      type: 'ui.submit',
      extension,
      surface,
      scope,
      values: Object.fromEntries(given),
    } as const;
    void ask(request).then(() => setSending(false));
  }

  return (
    <form onSubmit={submit}>
      <fieldset disabled={!ask}>
        {payload.fields.map((field, index) => (
          <Field
            field={field}
            value={values[index]!}
            onChange={(value) => setValues((before) => before.with(index, value))}
          />
        ))}
        <div class="actions">
          <button class="primary" aria-busy={isSending}>
            Submit
          </button>
        </div>
      </fieldset>
    </form>
  );
}

type Value = boolean | string | readonly string[];

function initialValue({ kind, default: given }: FormField): Value {
  if (kind === 'confirm') return given === true;
  if (kind === 'multiselect') return Array.isArray(given) ? given.map(String) : [];
  return typeof given === 'string' ? given : '';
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
      {kind === 'select' ? (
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
