import { capabilityFor, type Service } from '../../../contract/service.js';
import type { Link } from '../../../ports/connector.js';
import type { PillionError } from '../../../base/errors.js';
import { WireError } from '../../../protocol/rpc/wire-errors.js';
import type { Work } from '../../../ports/work.js';
import { folderOf } from './files.js';
import { hostApi } from './contract.js';
import type { Wording } from './refusals.js';

/** A process, as it stands when its request is read. */
export interface Caller {
  readonly link: Link;
  /** Undefined until its handshake has passed. */
  readonly accepted: readonly string[] | undefined;
  /** Once it has been told to shut down. */
  readonly shutdownDeadlineMs?: number;
  /** All its pending work: this wire cannot say which of it a request is for. */
  readonly causes: readonly Work[];
  readonly scope: string | undefined;
  readonly signal: AbortSignal;
}

const methods = new Map(
  Object.values<Service>(hostApi).flatMap((service) =>
    Object.entries(service.methods).map(([method, declared]) => [
      `${service.name}.${method}`,
      { service: service.name, method, capability: capabilityFor(service, declared) },
    ]),
  ),
);

const messages: Readonly<Record<number, string>> = {
  [-32001]: 'Capability denied',
  [-32003]: 'Not initialized',
  [-32004]: 'Shutdown in progress',
  [-32005]: 'Host capability token invalid',
  [-32601]: 'Method not found',
  [-32602]: 'Invalid params',
  [-32603]: 'Internal error',
};

const wireError = (code: number, data: object) => new WireError(code, messages[code] as string, data);
const notInitialized = () => wireError(-32003, { allowed_methods: ['initialize'] });

/** Answers any request of an extension, through the host's router. Rejects only with a `WireError`. */
export async function answerHostCall(name: string, params: unknown, caller: Caller): Promise<unknown> {
  const { link, accepted, signal, shutdownDeadlineMs } = caller;
  if (!accepted) throw notInitialized();
  // Whatever it is called, an unknown method is looked for where the host has none: it opens no other service.
  const { service, method } = methods.get(name) ?? { service: 'host', method: name.replace(/^host\./, '') };
  // With no work to speak for it, the fence refuses a process that is shutting down.
  const causes = shutdownDeadlineMs === undefined ? caller.causes : [];
  const request = { service, method, params, causes, accepted, signal, isGuess: true };
  try {
    return await link.callService({ ...request, scope: caller.scope });
  } catch (thrown) {
    throw worded(thrown as PillionError, name, caller);
  }
}

function worded(error: PillionError, method: string, caller: Caller): WireError {
  const { link, accepted = [], shutdownDeadlineMs } = caller;
  const { code, message, details } = error;
  const known = methods.get(method);
  if (code === 'FENCED' || (!known && shutdownDeadlineMs !== undefined))
    return wireError(-32004, { deadline_ms: shutdownDeadlineMs ?? 0 });
  if (!known) return wireError(-32601, { method });

  const own = details?.['wire'] as Wording | undefined;
  if (own) return wireError(own.code, { method, ...own.data });
  // One that names another extension has come out of a hook, and says nothing about this caller.
  const isAboutCaller = (error.extension ?? link.extension.id) === link.extension.id;
  switch (isAboutCaller && code) {
    case 'EXTENSION_UNHEALTHY':
      return notInitialized();
    case 'CAPABILITY_DENIED': {
      const granted = accepted.length > 0 ? accepted.toSorted() : null;
      return wireError(-32001, { method, required: [known.capability], granted });
    }
    case 'OUTSIDE_WORKSPACE':
    case 'PROTECTED_PATH':
      return wireError(-32001, {
        method,
        reason: 'path_out_of_scope',
        path: details?.['path'],
        allowed_roots: [`${folderOf(link.extension)}/`, link.workspaceRoot],
      });
    case 'SANDBOX_DENIED':
      return wireError(-32001, { method, reason: 'sandboxed', error: `${message} ${error.hint}` });
    case 'INVALID_PARAMS':
      return wireError(-32602, { method, error: message });
    default:
      return wireError(-32603, { method, error: message });
  }
}

/** Empty for a method that needs none, or that there is not. */
export function capabilityOfMethod(name: string): string {
  return methods.get(name)?.capability ?? '';
}
