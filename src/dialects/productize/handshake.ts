import * as z from 'zod/mini';
import type { Link } from '../../ports/connector.js';
import { PillionError } from '../../base/errors.js';
import { decode } from '../../base/validate.js';
import { flag, nested, struct, text, texts } from './decoding.js';
import { PROTOCOL_VERSION } from './format.js';
import { isProductizeHook } from './hooks.js';
import { detailsOf, flavors, isExecutable, type Flavor } from './manifest.js';
import type { Run } from './options.js';

const wireCodes = { invalidRequest: -32600, invalidParams: -32602, internal: -32603 };
const DEFAULT_HOOK_TIMEOUT_MS = 5_000;

const names = z._default(z.array(z.string().check(z.trim())), []);
const initializeResult = struct({
  protocol_version: text,
  accepted_capabilities: names,
  supported_hook_events: names,
  registered_review_providers: z._default(texts, []),
  supports: nested(struct({ health_check: flag, on_event: flag })),
});

export type Introduction = z.output<typeof initializeResult>;

export function initializeParams({ extension, workspaceRoot }: Link, run: Run, shutdownMs: number) {
  const granted = extension.capabilities.map(({ name }) => name);
  return {
    protocol_version: PROTOCOL_VERSION,
    supported_protocol_versions: [PROTOCOL_VERSION],
    [`${extension.dialect}_version`]: flavors[extension.dialect as Flavor],
    extension: { name: extension.id, version: extension.version, source: run.sourceOf(extension) },
    granted_capabilities: granted.length > 0 ? granted : undefined,
    runtime: {
      run_id: run.runId,
      parent_run_id: run.parentRunId,
      workspace_root: workspaceRoot,
      invoking_command: run.invokingCommand,
      shutdown_timeout_ms: shutdownMs,
      default_hook_timeout_ms: DEFAULT_HOOK_TIMEOUT_MS,
      health_check_interval_ms: detailsOf(extension).healthMs ?? 0,
    },
  };
}

/** The error for a first frame that is not the answer to `initialize`. */
export function checkFirstFrame(link: Link, { id, method }: Readonly<Record<string, unknown>>) {
  if (method !== undefined) {
    const name = link.clean(JSON.stringify(method));
    return refusal(link, 'unexpected_initialize_request', wireCodes.invalidRequest, {
      what: `sent ${name} before it answered initialize`,
      hint: 'Answer initialize before calling the host.',
      data: { method: typeof method === 'string' ? link.clean(method) : name },
    });
  }
  if (id === 1) return undefined;
  return refusal(link, 'unexpected_initialize_response_id', wireCodes.invalidRequest, {
    what: `answered initialize with the id ${JSON.stringify(id)}`,
    hint: 'Echo the id with its type: it is the number 1.',
  });
}

/** Throws at the first check that the answer fails. */
export function readIntroduction(link: Link, result: unknown): Introduction {
  const decoded = decode(initializeResult, result ?? {}, 'result');
  if (decoded.problem !== undefined) {
    throw refusal(link, 'invalid_initialize_result', wireCodes.internal, {
      what: `gave an invalid answer to initialize: ${decoded.problem}`,
      hint: 'Correct the named field.',
    });
  }
  checkIntroduction(link, decoded.value);
  return decoded.value;
}

interface Fault {
  readonly what: string;
  readonly hint: string;
  readonly data?: Readonly<Record<string, unknown>>;
}

function checkIntroduction(link: Link, introduction: Introduction): void {
  const { capabilities, subscriptions, manifestPath } = link.extension;
  const { protocol_version: version, supports } = introduction;
  const accepted = setOf(introduction.accepted_capabilities);
  const hooks = setOf(introduction.supported_hook_events);
  const providers = setOf(introduction.registered_review_providers);
  const granted = setOf(capabilities.map(({ name }) => name));
  const declaredHooks = setOf(subscriptions.map(({ name }) => name));
  const { review } = detailsOf(link.extension).providers;
  const declaredProviders = setOf(review.filter(isExecutable).map(({ name }) => name));
  const shown = (list: readonly string[]) => list.slice(0, 64).map((name) => link.clean(name));
  const refuse = (reason: string, fault: Fault) => refusal(link, reason, wireCodes.invalidParams, fault);

  if (version.trim() !== PROTOCOL_VERSION) {
    const what = `speaks protocol version "${version}", and this host "${PROTOCOL_VERSION}"`;
    const data = { requested: link.clean(version), supported_protocol_versions: [PROTOCOL_VERSION] };
    const hint = `Answer with "protocol_version": "${PROTOCOL_VERSION}".`;
    throw refuse('unsupported_protocol_version', { what, hint, data });
  }
  const ungranted = accepted.find((name) => !granted.includes(name));
  if (ungranted !== undefined) {
    const what = `accepts the capability "${ungranted}", which its manifest does not declare`;
    const hint = `Add it to security.capabilities in ${manifestPath}.`;
    const data = { accepted_capabilities: shown(accepted), granted_capabilities: granted };
    throw refuse('unsupported_capability_acceptance', { what, hint, data });
  }
  const unknown = hooks.find((name) => !isProductizeHook(name));
  if (unknown !== undefined) {
    const what = `handles the hook "${unknown}", which the protocol does not have`;
    const hint = 'Correct its name in the code.';
    throw refuse('unsupported_hook_event', { what, hint, data: { hook: link.clean(unknown) } });
  }
  const hookGap = difference('hook', declaredHooks, hooks);
  if (hookGap) {
    const hint = `Make the hooks in ${manifestPath} the same as those in the code.`;
    const data = { declared_hook_events: declaredHooks, reported_hook_events: hooks };
    throw refuse('unsupported_hook_contract', { what: hookGap, hint, data });
  }
  if (declaredProviders.length > 0 && !accepted.includes('providers.register')) {
    const what = 'declares a review provider, but does not accept "providers.register"';
    const data = { declared_review_providers: declaredProviders, accepted_capabilities: accepted };
    const hint = 'Declare that capability in the code too.';
    throw refuse('missing_provider_registration_capability', { what, hint, data });
  }
  const providerGap = difference('review provider', declaredProviders, providers);
  if (providerGap) {
    const hint = `Make providers.review in ${manifestPath} the same as in the code, letter case included.`;
    const data = {
      declared_review_providers: declaredProviders,
      reported_review_providers: shown(providers),
    };
    throw refuse('unsupported_review_provider_contract', { what: providerGap, hint, data });
  }
  if (accepted.includes('events.read') && !supports.on_event) {
    const what = 'accepts "events.read", but does not support on_event';
    const hint = 'Answer with "supports": { "on_event": true }, or do not accept the capability.';
    const data = { accepted_capabilities: accepted, supports };
    throw refuse('inconsistent_event_contract', { what, hint, data });
  }
}

function setOf(list: readonly string[]): string[] {
  return [...new Set(list)].sort();
}

function difference(noun: string, declared: readonly string[], reported: readonly string[]) {
  const extra = reported.find((name) => !declared.includes(name));
  if (extra !== undefined) return `has the ${noun} "${extra}", which its manifest does not declare`;
  const absent = declared.find((name) => !reported.includes(name));
  return absent && `does not have the ${noun} "${absent}", which its manifest declares`;
}

function refusal(link: Link, reason: string, wireCode: number, { what, hint, data }: Fault): PillionError {
  const { id: extension } = link.extension;
  return new PillionError('HANDSHAKE_FAILED', {
    extension,
    message: `${link.clean(`"${extension}" ${what}`)} (${reason}).`,
    hint,
    details: { reason, wireCode, data: { reason, ...data } },
  });
}
