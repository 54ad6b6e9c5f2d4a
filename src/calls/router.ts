import { filter, firstValueFrom } from 'rxjs';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { HookPoints } from '../contract/hook-point.js';
import { capabilitiesOf, capabilityFor } from '../contract/service.js';
import type { ServiceRequest } from '../ports/connector.js';
import { PillionError, toPillionError, type ErrorCode } from '../base/errors.js';
import { MAX_CASCADE } from '../base/limits.js';
import { firstRepeat } from '../base/collections.js';
import { invalidOptions } from '../base/options.js';
import { suggest } from '../base/suggest.js';
import { validate } from '../base/validate.js';
import type { Features } from '../ports/feature.js';
import type { Span } from '../ports/spans.js';
import { both, Call } from '../ports/work.js';
import type { CallContext } from './context.js';
import { callsWithin } from './pin.js';
import { publishOn } from './publishing.js';
import { ServiceCall } from './service-call.js';
import { checkFence, effectInSetup } from './fence.js';
import type { ServiceContext, ServiceImplementation } from './service-handlers.js';

type Handler = (params: unknown, context: ServiceContext<HookPoints>) => unknown;

/** No warning is due: being fenced off is the normal end of a staged or replaced sidecar's effects, and the others are answers. */
const ORDINARY_REFUSALS = new Set<ErrorCode>(['FENCED', 'FILE_NOT_FOUND', 'FILE_EXISTS']);

/** The one way from an extension to the host. It checks state, fence, capability and params, and serves concurrently. */
export class ServiceRouter {
  readonly #services: ReadonlyMap<string, ServiceImplementation>;

  constructor(
    services: readonly ServiceImplementation[],
    private readonly context: CallContext,
    private readonly features: Features<Sidecar>,
  ) {
    const taken = firstRepeat(services.map(({ service }) => service.name));
    if (taken !== undefined)
      throw invalidOptions(`createHost: options.services: the name "${taken}" is taken.`);
    this.#services = new Map(services.map((implementation) => [implementation.service.name, implementation]));
  }

  /** Whether it declares a capability of a service that a stopping host no longer serves in full. */
  mayCall({ spec: { connector, extension } }: Sidecar): boolean {
    const declared = extension.capabilities.map(({ name }) => name);
    return [...(connector.services ?? []), ...this.#services.values()].some(
      ({ service, duringShutdown }) =>
        !duringShutdown && capabilitiesOf(service).some((it) => declared.includes(it)),
    );
  }

  async call(sidecar: Sidecar, request: ServiceRequest): Promise<unknown> {
    const { events, holds, spans } = this.context;
    const { clock } = this.context.settings;
    const began = clock.now();
    const name = sidecar.clean(`${request.service}.${request.method}`);
    let error: PillionError | undefined;
    const cause = request.causes.length === 1 ? request.causes[0]!.call.span : undefined;
    const span = spans.active?.begin({ span: undefined }, { type: 'service', method: name, sidecar }, cause);
    try {
      return await (span
        ? span.within(() => this.#serve(sidecar, request, name, span))
        : this.#serve(sidecar, request, name));
    } catch (thrown) {
      error = toPillionError(thrown, 'SERVICE_FAILED', {
        extension: sidecar.id,
        doing: `The host's "${name}" failed`,
        hint: "The fault is in the host's handler for this method.",
      });
      if (!ORDINARY_REFUSALS.has(error.code) && !request.signal.aborted) sidecar.warn(error);
      throw error;
    } finally {
      span?.end({ error });
      events.emit({
        type: 'service.finished',
        extension: sidecar.id,
        method: name,
        generation: holds.active?.number ?? 0,
        durationMs: clock.now() - began,
        ...(request.scope !== undefined && { scope: request.scope }),
        ...(error && { error: error.toJSON() }),
      });
    }
  }

  async #serve(sidecar: Sidecar, request: ServiceRequest, name: string, span?: Span): Promise<unknown> {
    const { id: extension } = sidecar;
    const { implementation, method, handler } = this.#find(request, name, sidecar);

    const attempt = {
      name,
      isOwnWork: request.causes.length > 0 || !!implementation.isFinishing?.(sidecar),
      duringShutdown: !!implementation.duringShutdown,
      readOnly: !!method.readOnly,
    };
    checkFence(sidecar, attempt);

    checkCapability(sidecar, capabilityFor(implementation.service, method), name, request.accepted);

    const params = await validate(method.params, request.params, 'params');
    if (params.problem !== undefined) {
      throw new PillionError('INVALID_PARAMS', {
        extension,
        message: `"${extension}" called "${name}" with invalid params: ${sidecar.clean(params.problem)}`,
        hint: `Correct the named field in the extension's call. The host's contract for "${name}" has the names and types.`,
      });
    }

    // A peer that cannot name the cause is given the benefit of the doubt.
    const cause = request.causes.reduce<Call | undefined>(
      (least, { call }) => (least && least.depth <= call.depth ? least : call),
      undefined,
    );
    if (cause && cause.depth >= MAX_CASCADE) {
      throw new PillionError('NESTING_TOO_DEEP', {
        extension,
        message: `"${extension}" called "${name}" from ${MAX_CASCADE} levels of hooks within services.`,
        hint: 'Look for a hook that calls a service which fires that same hook.',
      });
    }

    await implementation.load?.();
    if (!method.readOnly && sidecar.role$.value === 'staged') {
      if (request.isDuringSetup) throw effectInSetup(sidecar, name);
      await firstValueFrom(sidecar.role$.pipe(filter((role) => role !== 'staged')));
    }
    // A cutover or a rollback may have come while it waited, for that, for the handlers or for an asynchronous schema.
    checkFence(sidecar, attempt);

    const serviceCall = new ServiceCall(request, sidecar.deadlinePause);
    const onlyCause = request.causes.length === 1 ? cause : undefined;
    const parent = new Call(request.scope, onlyCause?.meta, cause?.depth);
    parent.generation = onlyCause?.generation;
    parent.outer = request.causes;
    parent.span = span;
    const { context } = this;
    const { scope, meta, depth } = parent;
    const waiting = () => both(serviceCall.pauseDeadline(), sidecar.deadlinePause.begin());
    const serviceContext = this.features.extend<ServiceContext<HookPoints>>(
      {
        extension,
        sidecar,
        causes: request.causes,
        generation: context.holds.active?.number ?? 0,
        scope,
        meta,
        callId: request.causes.length === 1 ? cause?.callId : undefined,
        get signal() {
          return serviceCall.signal;
        },
        get host() {
          return callsWithin(context, parent);
        },
        publishAsCaller: (kind, payload) =>
          publishOn(context, kind, payload, new Call(scope, meta, depth + 1), extension),
        pauseDeadline: () => serviceCall.pauseDeadline(),
        waiting,
      },
      () => ({
        extension,
        sandbox: sidecar.instance?.sandbox,
        scope: request.isGuess ? commonScope(request.causes) : scope,
        waiting,
        signals: [serviceCall.signal],
      }),
    );
    try {
      const answer = await handler(params.value, serviceContext);
      await sidecar.budget.takeTurn();
      const result = await validate(method.result, answer, 'result');
      if (result.problem !== undefined) throw new Error(result.problem);
      return result.value;
    } finally {
      serviceCall.end();
    }
  }

  #find(request: ServiceRequest, name: string, { id: extension, spec }: Sidecar) {
    const { services: own = [] } = spec.connector;
    const implementation =
      own.find(({ service }) => service.name === request.service) ?? this.#services.get(request.service);
    const isKnown = implementation && Object.hasOwn(implementation.service.methods, request.method);
    const method = isKnown ? implementation.service.methods[request.method] : undefined;
    if (implementation && method)
      return { implementation, method, handler: implementation.handlers[request.method] as Handler };

    const known = [...own, ...this.#services.values()].flatMap(({ service }) =>
      Object.keys(service.methods).map((key) => `${service.name}.${key}`),
    );
    throw new PillionError('UNKNOWN_SERVICE', {
      extension,
      message: `This host has no service method "${name}". ${suggest(name, known)}`,
      hint: "Check that the extension uses this host's contract, in the same version.",
    });
  }
}

function checkCapability(
  { id: extension, spec }: Sidecar,
  capability: string | undefined,
  name: string,
  accepted: readonly string[] | undefined,
): void {
  if (capability === undefined) return;
  const { capabilities, implicitCapabilities = [], manifestPath } = spec.extension;
  const isDeclared =
    capabilities.some((declared) => declared.name === capability) ||
    implicitCapabilities.includes(capability);
  if (isDeclared && (accepted?.includes(capability) ?? true)) return;
  throw new PillionError('CAPABILITY_DENIED', {
    extension,
    message: `"${extension}" needs the capability "${capability}" to call "${name}".`,
    hint: accepted
      ? `Declare "${capability}" in ${manifestPath}, and accept it in the handshake.`
      : `Add "${capability}" to runtime.capabilities in ${manifestPath}.`,
  });
}

/** A plain peer is told no scope. Its changes are still a session's own if all that it is serving is that session's. */
function commonScope([first, ...others]: ServiceRequest['causes']): string | undefined {
  const scope = first?.call.scope;
  return others.every(({ call }) => call.scope === scope) ? scope : undefined;
}
