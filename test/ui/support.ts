import { filter, firstValueFrom, ReplaySubject } from 'rxjs';
import type { FieldValues, HostUi, Question, UiEvent, UiOptions } from '../../src/entries/index.js';
import { createUiStore, type UiState } from '../../src/entries/ui.js';
import { plainExtension, sdkExtension, type ExtensionOptions } from '../support/extensions.js';

const runtime = { capabilities: ['ui'], intercepts: ['input.receive'] };

/** An SDK extension that may use the UI and is subscribed to `input.receive`. */
export function uiExtension(name: string, members: string, options: ExtensionOptions = {}) {
  return sdkExtension(name, members, { ...options, runtime: { ...runtime, ...options.runtime } });
}

/** A plain peer that sends the requests in `args.send` on its action `send`, and returns the host's answers. */
export function puppet(name: string, on = '', options: ExtensionOptions = {}) {
  const before = `let fence;
    const ui = (method, params) => request('host/ui/' + method, { ...fence, ...params });`;
  const members = `hello: { uiActions: [{ actionId: 'send' }] },
    seen: ({ method, params }) => {
      if (method === 'extension/initialize') fence = { sessionId: params.session.sessionId, generation: params.session.generation };
    },
    on: {
      'extension/ui/action': async ({ args }) => {
        const answers = await Promise.all(JSON.parse(args.send).map(([method, params]) => ui(method, params)));
        return { accepted: true, message: JSON.stringify(answers.map(({ result, error }) => result ?? { error: error.message })) };
      },
      ${on}
    }`;
  return {
    ...plainExtension(name, members, { before, runtime: { ...runtime, ...options.runtime } }),
    async send({ ui }: { ui: HostUi }, ...requests: (readonly ['publish' | 'request', object])[]) {
      const { message } = await ui.invoke(`/${name}:send`, { args: { send: JSON.stringify(requests) } });
      return JSON.parse(message!) as {
        accepted?: boolean;
        cancelled?: boolean;
        values?: object;
        error?: string;
      }[];
    },
  };
}

/** A request for a puppet. */
export const status = (surfaceId: string, label: string) =>
  ['publish', { surfaceId, kind: 'status', payload: { label } }] as const;

/** One scope's front end. */
export function frontEnd({ ui }: { ui: HostUi }, scope?: string) {
  const store = createUiStore();
  const events: UiEvent[] = [];
  const subscription = ui.events(scope).subscribe((event) => {
    events.push(event);
    store.apply(JSON.parse(JSON.stringify(event)));
  });
  return {
    events,
    subscription,
    state: store.getSnapshot,
    labels: () => Object.values(store.getSnapshot().statuses).map(({ payload }) => payload.label),
    until: (test: (state: UiState) => unknown) =>
      new Promise<void>((resolve) => {
        const check = () => test(store.getSnapshot()) && resolve();
        store.subscribe(check);
        check();
      }),
  };
}

/** An `ask` handler whose questions the test answers by hand. */
export function person() {
  type Asked = Parameters<NonNullable<UiOptions['ask']>>[1] & {
    readonly question: Question;
    answer(this: void, values: FieldValues | undefined): void;
  };
  const asked: Asked[] = [];
  const asked$ = new ReplaySubject<Asked>();
  const ask: UiOptions['ask'] = (question, context) =>
    new Promise((answer) => {
      asked.push({ question, ...context, answer });
      asked$.next(asked.at(-1)!);
    });
  /** Counted from 1. */
  const nth = (number: number) => firstValueFrom(asked$.pipe(filter((_, index) => index === number - 1)));
  return { ask, asked, nth };
}
