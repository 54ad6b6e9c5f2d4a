import type { Ui } from '../../../sdk/ui.js';

/** Thrown through the plugin's code when a person dismisses a question. */
export class Cancelled extends Error {
  override readonly name = 'WizardCancelledError';
}

interface Choice {
  readonly value: unknown;
  readonly label: string;
  readonly hint?: string;
}

interface TextQuestion {
  readonly message: string;
  readonly initialValue?: string;
  readonly validate?: (value: string) => string | undefined;
}

const MOST_ATTEMPTS = 10;
const ASKS_FOR_SECRET = /key|token|secret|password/i;

/** OpenClaw's wizard, on the host's own UI. */
export function prompterOf(ui: Ui) {
  const tell = (title: string, body?: string) => ui.notify({ title, body });
  return {
    intro: tell,
    outro: tell,
    note: (message: string, title?: string) => (title ? tell(title, message) : tell(message)),

    confirm: ({ message, initialValue }: { message: string; initialValue?: boolean }) =>
      ui.confirm(message, { default: initialValue }),

    async text({ message, initialValue, validate }: TextQuestion): Promise<string> {
      const options = { default: initialValue, ...(ASKS_FOR_SECRET.test(message) && { secret: true }) };
      let problem: string | undefined;
      for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        const answer = answered(await ui.input(message, { ...options, title: problem }));
        problem = validate?.(answer);
        if (!problem) return answer;
      }
      throw new Error(`"${message}" got no valid answer in ${MOST_ATTEMPTS} attempts: ${problem}`);
    },

    async select(question: { message: string; options: readonly Choice[]; initialValue?: unknown }) {
      const values = byLabel(question.options);
      const [initial] = labelsOf(values, [question.initialValue]);
      const chosen = await ui.select(question.message, [...values.keys()], { default: initial });
      return values.get(answered(chosen));
    },

    async multiselect(question: { message: string; options: readonly Choice[]; initialValues?: unknown[] }) {
      const values = byLabel(question.options);
      const initial = labelsOf(values, question.initialValues ?? []);
      const chosen = await ui.multiselect(question.message, [...values.keys()], { default: initial });
      return answered(chosen).map((label) => values.get(label));
    },

    progress(label: string) {
      const update = (text = label) => void ui.status('progress', { label: text });
      update();
      return { update, stop: update };
    },
  };
}

function answered<Answer>(answer: Answer | undefined): Answer {
  if (answer === undefined) throw new Cancelled('The question was dismissed.');
  return answer;
}

/** A choice travels as its label, so two that read alike are numbered. */
function byLabel(choices: readonly Choice[]): Map<string, unknown> {
  const values = new Map<string, unknown>();
  for (const [index, { value, label, hint }] of choices.entries()) {
    const shown = hint ? `${label} (${hint})` : label;
    values.set(values.has(shown) ? `${shown} #${index + 1}` : shown, value);
  }
  return values;
}

function labelsOf(values: ReadonlyMap<string, unknown>, wanted: readonly unknown[]): string[] {
  return [...values].flatMap(([label, value]) => (wanted.includes(value) ? label : []));
}
