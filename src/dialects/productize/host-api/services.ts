import { PillionError } from '../../../base/errors.js';
import type { HookPoints } from '../../../contract/hook-point.js';
import type { Service } from '../../../contract/service.js';
import {
  implementService,
  type ServiceContext,
  type ServiceHandlers,
  type ServiceImplementation,
} from '../../../calls/service-handlers.js';
import { folderOf } from './files.js';
import { artifactOperations } from './artifacts.js';
import { inWorkflow, memoryAddress, memoryChange, newTask, required, taskAddress } from './checks.js';
import { hostApi } from './contract.js';
import { memoryOperations } from './memory.js';
import type { Answers, DefaultOperations, OperationContext, OperationName, Requests } from './operations.js';
import { renderPrompt } from './prompts.js';
import { noRunner, startRun } from './runs.js';
import type { Deps } from './deps.js';
import { lazy } from '../../../base/transient.js';

type Context = ServiceContext<HookPoints>;

/** The Host API as services for a host's router: each method checks its params, and runs its operation. */
export function hostApiServices(deps: Deps): ServiceImplementation[] {
  const { operations = {}, taskTypes } = deps.options;
  const defaults = defaultOperations(deps);
  let subscriptions = 0;

  async function run<Name extends OperationName>(
    name: Name,
    request: Requests[Name],
    context: OperationContext,
  ): Promise<Answers[Name]> {
    const byDefault = (given: Requests[Name]) => defaults[name](given, context);
    const replacement = operations[name];
    return replacement ? replacement.call(operations, request, context, byDefault) : byDefault(request);
  }
  const served =
    <Name extends OperationName, Given>(name: Name, check: (given: Given) => Requests[Name]) =>
    (given: Given, context: Context) => {
      const admitted = admit(context);
      return run(name, check(given), admitted);
    };

  return [
    serve(hostApi.events, {
      subscribe({ kinds }, context) {
        deps.subscribe(
          admit(context).sidecar,
          kinds.flatMap((kind) => kind.trim() || []),
        );
        return { subscription_id: `sub-${String(++subscriptions).padStart(20, '0')}` };
      },
      publish: served('publishEvent', (given) => required(given, 'kind')),
    }),
    serve(hostApi.tasks, {
      list: served('listTasks', inWorkflow),
      get: served('getTask', taskAddress),
      create: served('createTask', (given) => newTask(given, taskTypes)),
    }),
    serve(hostApi.runs, {
      start: ({ runtime }, context) =>
        startRun(runtime, admit(context), deps, (child, within) => run('startRun', child, within)),
    }),
    serve(hostApi.artifacts, {
      read: served('readArtifact', (given) => required(given, 'path')),
      write: served('writeArtifact', (given) => required(given, 'path')),
    }),
    serve(hostApi.prompts, { render: served('renderPrompt', (given) => required(given, 'template')) }),
    serve(hostApi.memory, {
      read: served('readMemory', memoryAddress),
      write: served('writeMemory', memoryChange),
    }),
  ];
}

const serve = <S extends Service>(service: S, handlers: ServiceHandlers<S, HookPoints>) =>
  implementService<S, HookPoints>(service, handlers);

/** On this wire, a process that has said that it is not well may ask nothing. */
function admit(context: Context): OperationContext {
  const { sidecar, extension } = context;
  if (sidecar.phase !== 'unhealthy') return { ...context, folder: folderOf(sidecar.spec.extension) };
  throw new PillionError('EXTENSION_UNHEALTHY', {
    extension,
    message: `"${extension}" fails its health checks, and may not call the host meanwhile.`,
    hint: 'It is served again once it passes one, or has been restarted.',
  });
}

function defaultOperations(deps: Deps): DefaultOperations {
  // A host that never sees a task does not load the YAML library.
  const tasks = lazy(async () => new (await import('./tasks.js')).Tasks(deps));
  return {
    ...artifactOperations(deps),
    ...memoryOperations,
    listTasks: async (request, context) => (await tasks()).list(request, context),
    getTask: async (request, context) => (await tasks()).get(request, context),
    createTask: async (request, context) => (await tasks()).create(request, context),
    startRun: () => Promise.reject(noRunner()),
    renderPrompt: ({ template, params }) => renderPrompt(template, params, deps.options.templates),
    publishEvent: async ({ kind, payload }, { publishAsCaller }) => ({ seq: publishAsCaller(kind, payload) }),
  };
}
