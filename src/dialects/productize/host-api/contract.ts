import type { Service } from '../../../contract/service.js';
import { params, results } from './schemas.js';

function method<Name extends keyof typeof params>(name: Name, capability: string | null, readOnly = false) {
  return { params: params[name], result: results[name], capability, readOnly };
}

/** The Host API's 11 methods. `<service>.<method>` is each one's name on the wire. */
export const hostApi = {
  events: {
    name: 'host.events',
    capability: 'events.read',
    methods: {
      // A filter is the process's own business, and it sets one before its cutover.
      subscribe: method('subscribe', 'events.read', true),
      publish: method('publishEvent', 'events.publish'),
    },
  },
  tasks: {
    name: 'host.tasks',
    capability: 'tasks.read',
    methods: {
      list: method('listTasks', 'tasks.read', true),
      get: method('getTask', 'tasks.read', true),
      create: method('createTask', 'tasks.create'),
    },
  },
  runs: { name: 'host.runs', capability: 'runs.start', methods: { start: method('startRun', 'runs.start') } },
  artifacts: {
    name: 'host.artifacts',
    capability: 'artifacts.read',
    methods: {
      read: method('readArtifact', 'artifacts.read', true),
      write: method('writeArtifact', 'artifacts.write'),
    },
  },
  prompts: { name: 'host.prompts', capability: '', methods: { render: method('renderPrompt', null, true) } },
  memory: {
    name: 'host.memory',
    capability: 'memory.read',
    methods: {
      read: method('readMemory', 'memory.read', true),
      write: method('writeMemory', 'memory.write'),
    },
  },
} satisfies Record<string, Service>;
