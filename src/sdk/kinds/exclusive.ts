import type { contextEngines } from '../../contract/kinds/context-engines.js';
import type { memory } from '../../contract/kinds/memory.js';
import { keepLatest } from '../../base/collections.js';
import { isRecord } from '../../base/json.js';
import type { Registration } from '../contributions.js';
import type { Context, Contributed } from '../types.js';
import { membersOf } from './members.js';

export type Memory = Omit<Contributed<typeof memory>, 'id'>;

/** `prepareSubagentSpawn` may return `{ rollback() }`, which then serves the host's `rollbackSubagentSpawn`. */
export type ContextEngine = Omit<Contributed<typeof contextEngines>, 'id'>;

export function registerMemory(definition: Memory): Registration {
  return membersOf(definition, ['label', 'search', 'store', 'get', 'forget']);
}

/** For a host that never says how its subagents ended. The oldest goes first. */
const MOST_PREPARATIONS = 1_000;

export function registerContextEngine(definition: ContextEngine): Registration {
  const engine = membersOf(definition, [
    'info',
    'assemble',
    'ingest',
    'compact',
    'bootstrap',
    'ingestBatch',
    'afterTurn',
    'prepareSubagentSpawn',
    'rollbackSubagentSpawn',
    'onSubagentEnded',
    'dispose',
  ]);
  const { prepareSubagentSpawn: prepare, onSubagentEnded: ended = () => {} } = engine;
  if (typeof prepare !== 'function' || typeof ended !== 'function' || engine.rollbackSubagentSpawn)
    return engine;

  const preparations = new Map<string, { rollback(): unknown }>();
  const subagents: Partial<ContextEngine> = {
    async prepareSubagentSpawn(input, ctx: Context) {
      const prepared = await prepare(input, ctx);
      if (!isRecord(prepared) || typeof prepared.rollback !== 'function') return prepared;
      preparations.set(input.childSessionKey, prepared as { rollback(): unknown });
      keepLatest(preparations, MOST_PREPARATIONS);
      return { ...prepared, rollback: undefined };
    },
    async rollbackSubagentSpawn({ childSessionKey }) {
      const prepared = preparations.get(childSessionKey);
      preparations.delete(childSessionKey);
      await prepared?.rollback();
      return { rolledBack: prepared !== undefined };
    },
    onSubagentEnded(input, ctx) {
      preparations.delete(input.childSessionKey);
      return ended(input, ctx);
    },
  };
  return { ...engine, ...subagents };
}
