import { createUiStore } from 'pillion/ui';

const severityTones = { warn: 'warn', error: 'bad' };

/** Prints what extensions publish. A terminal only scrolls, so a surface is printed whenever it changes. */
export class Surfaces {
  #store = createUiStore();
  /** The store keeps a surface's identity until it is published again. */
  #shown = new WeakSet();
  #terminal;

  constructor(host, terminal, scope) {
    this.#terminal = terminal;
    this.#store.subscribe(() => this.#render());
    host.ui.events(scope).subscribe(this.#store.apply);
  }

  /** A form that has not been offered to the person yet. */
  takeForm() {
    const { form, coveredForms } = this.#store.getSnapshot();
    return [form, ...coveredForms].find((candidate) => candidate && this.#isNew(candidate));
  }

  #render() {
    const { statuses, cards } = this.#store.getSnapshot();
    const changed = [...Object.values(statuses), ...cards].filter((surface) => this.#isNew(surface));
    for (const { extension, kind, payload } of [...changed, ...this.#store.drainNotifications()]) {
      this.#terminal.row(`${extension} ${kind}`, textOf(extension, payload), severityTones[payload.severity]);
    }
  }

  #isNew(surface) {
    return !this.#shown.has(surface) && Boolean(this.#shown.add(surface));
  }
}

/** For a status, a card and a notification alike: each has some of these fields. */
function textOf(
  extension,
  { title, label, detail, body, text, markdown, fields = [], actions = [], progress },
) {
  const lines = [
    [title ?? label, detail].filter(Boolean).join(', '),
    body,
    text,
    markdown,
    ...fields.map(({ key, value }) => `  ${key}: ${value}`),
    progress !== undefined && `${Math.round(progress * 100)}%`,
    ...actions.map((action) => `/${extension}:${action.actionId}  ${action.label}`),
  ];
  return lines.filter(Boolean).join('\n');
}
