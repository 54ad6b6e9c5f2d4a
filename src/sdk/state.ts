import type { ServiceClient } from '../contract/service.js';
import type { stateService } from '../contract/state-service.js';
import { PillionError } from '../base/errors.js';
import type { Call } from './call.js';
import { callService } from './services.js';
import { update } from './updates.js';

/** The extension's own JSON values, kept by the host. They outlive crashes, reloads and the host itself. */
export interface State {
  get<Value = unknown>(this: void, key: string): Promise<Value | undefined>;
  set(this: void, key: string, value: unknown): Promise<void>;
  delete(this: void, key: string): Promise<void>;
  keys(this: void): Promise<string[]>;
  /**
   * Stores what `change` makes of the current value, and returns it. No concurrent write is lost:
   * after one, `change` is called again, so it must have no effects.
   */
  update<Value>(this: void, key: string, change: (current: Value | undefined) => Value): Promise<Value>;
}

type StateClient = ServiceClient<typeof stateService>;

export function createState(call: Call): State {
  const ask = <M extends keyof StateClient>(method: M, params: Parameters<StateClient[M]>[0]) =>
    callService(call, 'quick', 'state', method, params) as ReturnType<StateClient[M]>;

  return {
    get: async <Value>(key: string) => (await ask('get', { key })).value as Value | undefined,
    set: async (key, value) => {
      await ask('set', { key, value });
    },
    delete: async (key) => {
      await ask('delete', { key });
    },
    keys: () => ask('keys', {}),
    update<Value>(key: string, change: (current: Value | undefined) => Value) {
      let seen: { value?: unknown } | undefined;
      return update('key', `The state key "${key}"`, async () => {
        const { value: expected } = seen ?? (await ask('get', { key }));
        // A copy, since `change` may well edit its argument and return it.
        const value = change(structuredClone(expected) as Value | undefined);
        if (value === undefined || value instanceof Promise) throw notAValue(key);
        const { swapped, current } = await ask('swap', { key, expected, value });
        seen = { value: current };
        return swapped ? value : undefined;
      });
    },
  };
}

function notAValue(key: string): PillionError {
  return new PillionError('INVALID_PARAMS', {
    message: `The function passed to state.update("${key}") did not return a value.`,
    hint: 'Return the new value at once, not a promise. To remove the key, use state.delete.',
  });
}
