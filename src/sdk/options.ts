import type { HookPoints } from '../contract/hook-point.js';
import { PillionError } from '../base/errors.js';
import { isRecord } from '../base/json.js';
import { nearest, suggest } from '../base/suggest.js';
import { shapes } from './kinds/shapes.js';
import type { Action, Extension, Provider, Setup, StateSchema } from './types.js';

// Checked by hand, because building schemas would be most of what the SDK adds to a sidecar's start.

/** Throws if the value at `path` is not as it must be. */
type Check = (value: unknown, path: string) => void;

function is(expected: string, test: (value: unknown) => boolean): Check {
  return (value, path) => {
    if (!test(value)) throw invalidOptions(`${path} must be ${expected}.`, 'Correct that option of serve().');
  };
}

const name = is('a string that is not blank', (value) => typeof value === 'string' && value.trim() !== '');
const text = is('a string', (value) => typeof value === 'string');
const texts = is(
  'an array of strings',
  (v) => Array.isArray(v) && v.every((item) => typeof item === 'string'),
);
const flag = is('true or false', (value) => typeof value === 'boolean');
const count = is('a whole number, 0 or more', (value) => Number.isSafeInteger(value) && Number(value) >= 0);
const price = is('a number, 0 or more', (value) => Number.isFinite(value) && Number(value) >= 0);
const handler = is('a function', (value) => typeof value === 'function');
const object = is('an object', isRecord);
const byName = is('an object, with each under its name', isRecord);

/** The type makes sure that there is a check for every field of `Shape`, and for no other. */
function fields<Shape>(checks: Record<keyof Shape, Check>, ...required: (keyof Shape)[]): Check {
  const known = Object.keys(checks) as (keyof Shape & string)[];
  return (value, path) => {
    object(value, path || 'The argument');
    const at = (key: string) => (path ? `${path}.${key}` : key);
    const unknown = Object.keys(value as object).find((key) => !Object.hasOwn(checks, key));
    if (unknown !== undefined) {
      const mayBeKind = 'contributes' in checks && nearest(unknown, known) === undefined;
      const aside = mayBeKind ? ` If it is a kind of the host's own, put it under "contributes".` : '';
      throw invalidOptions(`${at(unknown)} is not an option.${aside}`, suggest(unknown, known));
    }
    for (const key of known) {
      const member = (value as Shape)[key];
      if (member !== undefined || required.includes(key)) checks[key](member, at(key));
    }
  };
}

function each(check: Check, keys?: { readonly pattern: RegExp; readonly hint: string }): Check {
  return (value, path) => {
    byName(value, path);
    for (const [key, member] of Object.entries(value as object)) {
      if (keys && !keys.pattern.test(key)) throw invalidOptions(`${path} cannot have "${key}".`, keys.hint);
      check(member, `${path}["${key}"]`);
    }
  };
}

const provider = fields<Provider>(
  {
    stream: handler,
    displayName: text,
    model: text,
    contextWindow: count,
    pricingCurrency: text,
    cacheHitPerMillion: price,
    inputPerMillion: price,
    outputPerMillion: price,
    inputModalities: texts,
    efforts: texts,
    defaultEffort: text,
    vision: flag,
    tools: flag,
    reasoning: flag,
    toolCallReasoning: flag,
    reasoningRoundTrip: flag,
    warnOnMissingToolCallReasoning: flag,
  },
  'stream',
);

const labelledAction = fields<Action>({ label: text, run: handler }, 'run');

const definitions = Object.fromEntries(Object.keys(shapes).map((option) => [option, each(object)]));

/** Of a contribution only the outline: the host knows its kind, and names the field. */
const parts = {
  ...(definitions as Record<keyof typeof shapes, Check>),
  contributes: each(each(object)),
  intercept: each(handler),
  observe: each(handler),
};

const setup = fields<Setup>({ ...parts, subscriptions: each(object) });

const extension = fields<Extension>(
  {
    name,
    version: name,
    hooks: each(object),
    kinds: each(object),
    ...parts,
    setup: handler,
    events: each(handler, {
      pattern: /^(?:[^*]+\*?|\*)$/,
      hint: 'Name a kind, such as "note.saved". A "*" may stand only at the end.',
    }),
    providers: each(provider, {
      pattern: /^[^\s/]+\/\S+$/,
      hint: 'Name a model "<provider>/<model>", such as "fake/echo".',
    }),
    actions: each((value, path) => (isRecord(value) ? labelledAction : handler)(value, path), {
      pattern: /^[a-z0-9-]+$/,
      hint: 'Name an action with lowercase letters, digits and hyphens.',
    }),
    forms: each(handler),
    state: fields<StateSchema>({ version: count, migrate: handler }, 'version'),
    start: handler,
    health: handler,
    shutdown: handler,
    resourcesChanged: handler,
  },
  'name',
  'version',
);

/** Throws `INVALID_OPTIONS`, naming the option. */
export function checkOptions(options: unknown): asserts options is Extension<HookPoints> {
  extension(options, '');
  const { hooks, intercept = {}, observe = {} } = options as Extension<HookPoints>;
  if (hooks) checkPoints(hooks, Object.keys(intercept), Object.keys(observe));
}

export function checkSetup(returned: unknown): asserts returned is Setup<HookPoints> {
  setup(returned, 'setup()');
}

/** Refuses a handler that this contract would never call. */
function checkPoints(hooks: HookPoints, intercepted: string[], observed: string[]): void {
  const unknown = [...intercepted, ...observed].find((point) => !Object.hasOwn(hooks, point));
  if (unknown !== undefined) {
    throw invalidOptions(`"${unknown}" is not among the hooks.`, suggest(unknown, Object.keys(hooks)));
  }
  const unasked = intercepted.find((point) => hooks[point]?.decisions.length === 0);
  if (unasked !== undefined) {
    throw invalidOptions(`"${unasked}" takes no decisions.`, 'Move its handler to "observe".');
  }
  const untold = observed.find((point) => !hooks[point]?.observers);
  if (untold !== undefined) {
    throw invalidOptions(`"${untold}" has no observers.`, 'Move its handler to "intercept".');
  }
}

/** The hint is part of the message too: this error usually ends the process, and only its message is printed first. */
export function invalidOptions(problem: string, hint: string): PillionError {
  return new PillionError('INVALID_OPTIONS', { message: `serve(): ${problem} ${hint}`, hint });
}
