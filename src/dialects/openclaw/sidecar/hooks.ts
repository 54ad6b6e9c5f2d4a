import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../../base/json.js';
import { runAndReport } from '../../../sdk/failures.js';
import type { Context } from '../../../sdk/types.js';
import { callerOf, pick, type Fields, type Deps } from './deps.js';

type Handler = (event: unknown, context?: Fields) => unknown;
type Listener = (event: Fields, ctx: Context) => unknown;
type Ask = (event: Fields, ctx: Context, recheck?: boolean) => Promise<Fields | undefined>;

/** The fields of an event that a handler's context repeats. */
const CONTEXT_FIELDS = ['toolName', 'toolCallId', 'runId', 'agentId', 'sessionId', 'sessionKey', 'port'];

const TOOL_ALIASES = new Map([
  ['bash', 'exec'],
  ['apply-patch', 'apply_patch'],
]);

/** A plugin's handlers. The host merges their results, and says what each means. */
export class Hooks {
  readonly #asked: { point: string; ask: Ask; priority: number }[] = [];
  readonly #told = new Map<string, { observer: Listener; priority: number }[]>();

  constructor(private readonly deps: Deps) {}

  /** `api.on` */
  on(point: string, handler: Handler, options?: { readonly priority?: number }): void {
    const { hooks, logger } = this.deps;
    const priority = Number(options?.priority ?? 0);
    if (typeof handler !== 'function') throw new TypeError(`api.on("${point}") needs a function.`);
    if (Number.isNaN(priority)) throw new TypeError(`api.on("${point}") needs a number as its priority.`);
    const ask: Ask = (event, ctx, recheck) => resultOf(handler, event, this.#contextOf(event, ctx, recheck));
    if (hooks.asked.includes(point))
      this.#asked.push({ point, ask: point === 'before_tool_call' ? underBothNames(ask) : ask, priority });
    else if (!hooks.told.includes(point))
      logger.warn(`api.on("${point}") is ignored: that is none of the 24 typed hooks of March 2026.`);
    else this.#tell(point, priority, (event, ctx) => handler(event, this.#contextOf(event, ctx)));
  }

  /** `api.registerHook`: the older events, such as `command:new`, or `command` for all of that type. */
  register(
    events: string | readonly string[],
    handler: Handler,
    options?: { readonly register?: boolean },
  ): void {
    if (typeof handler !== 'function') throw new TypeError('api.registerHook needs a function.');
    if (options?.register === false) return;
    for (const name of [events].flat().flatMap((event) => event.trim() || [])) {
      const points = this.deps.hostPoints.filter((point) => point.startsWith(`${name}:`));
      // With none, the host reports the name as one that it lacks.
      for (const point of points.length > 0 ? points : [name]) {
        const [type, action = ''] = point.split(':');
        this.#tell(point, 0, async (context, ctx) => {
          const { sessionKey = '' } = callerOf(ctx);
          const messages: unknown[] = [];
          await handler({ type, action, sessionKey, context, timestamp: new Date(), messages });
          if (messages.length > 0)
            ctx.log.warn(`The messages that the "${point}" handler added reach nobody.`);
        });
      }
    }
  }

  /** As `setup` returns them. OpenClaw runs the higher priority first, and the chain the lower. */
  offer() {
    const asked = byPriority(this.#asked).map((it, index) => ({ ...it, key: `${it.point}#${index}` }));
    const intercept = (ask: Ask) => async (event: Fields, ctx: Context) => {
      const result = await ask(event, ctx);
      return result && { decision: 'replace', replacement: result };
    };
    const tell = (point: string, all: readonly { observer: Listener }[]) => (event: Fields, ctx: Context) =>
      Promise.all(
        all.map(({ observer }) => runAndReport(`The handler of "${point}"`, () => observer(event, ctx))),
      );
    return {
      intercept: Object.fromEntries(asked.map(({ key, ask }) => [key, intercept(ask)])),
      subscriptions: Object.fromEntries(
        asked.map(({ key, priority }) => [key, { priority: place(priority) }]),
      ),
      observe: Object.fromEntries(
        [...this.#told].map(([point, all]) => [point, tell(point, byPriority(all))]),
      ),
    };
  }

  #tell(point: string, priority: number, observer: Listener): void {
    this.#told.set(point, [...(this.#told.get(point) ?? []), { observer, priority }]);
  }

  #contextOf(event: Fields, ctx: Context, recheck = ctx.recheck): Fields {
    const repeated = pick(event, ...CONTEXT_FIELDS);
    const { workspaceDir } = this.deps;
    return { workspaceDir, ...callerOf(ctx), ...repeated, ...(recheck && { recheck }) };
  }
}

async function resultOf(handler: Handler, event: Fields, context: Fields): Promise<Fields | undefined> {
  const given = isRecord(event.params) ? structuredClone(event.params) : undefined;
  const returned = await handler(event, context);
  const result = isRecord(returned) ? returned : undefined;
  return given && isRecord(event.params) ? withChangedParams(result, given, event.params) : result;
}

/** A guard may know a tool by the host's name or by OpenClaw's. A block under either stands, and only one change. */
function underBothNames(ask: Ask): Ask {
  return async (event, ctx) => {
    const toolName = normalizeToolName(String(event.toolName));
    if (toolName === event.toolName) return ask(event, ctx);
    const first = await ask(structuredClone(event), ctx);
    if (first?.block) return first;
    const hasChanged = first && changesParams(first, event.params as Fields);
    const second = await ask({ ...event, toolName }, ctx, true);
    return hasChanged && !second?.block ? first : second;
  };
}

/** Also if they are invalid, which the host must hear of. */
function changesParams({ params, removedParams }: Fields, given: Fields): boolean {
  const changes = params ?? {};
  if (!isRecord(changes) || (Array.isArray(removedParams) && removedParams.length > 0)) return true;
  return !isDeepStrictEqual({ ...given, ...changes }, given);
}

function normalizeToolName(name: string): string {
  const lower = name.trim().toLowerCase();
  return TOOL_ALIASES.get(lower) ?? lower;
}

/** In OpenClaw `params` is the very object that the tool gets, so a handler may correct it in place too. */
function withChangedParams(result: Fields | undefined, given: Fields, left: Fields): Fields | undefined {
  const returned = result?.params ?? {};
  // The host refuses it.
  if (!isRecord(returned)) return result;
  const edits = Object.entries(left).filter(([name, value]) => !isDeepStrictEqual(value, given[name]));
  const params = { ...Object.fromEntries(edits), ...returned };
  const removedParams = Object.keys(given).filter((name) => ({ ...left, ...returned })[name] === undefined);
  return Object.keys(params).length + removedParams.length > 0
    ? { ...result, params, removedParams }
    : result;
}

function byPriority<Item extends { readonly priority: number }>(items: readonly Item[]): Item[] {
  return items.toSorted((a, b) => b.priority - a.priority || 0);
}

/** The wire takes a whole number. */
function place(priority: number): number {
  return 0 - Math.round(Math.min(Math.max(priority, Number.MIN_SAFE_INTEGER), Number.MAX_SAFE_INTEGER));
}
