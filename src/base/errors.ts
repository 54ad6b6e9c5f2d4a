import { definedFields } from './collections.js';

/** Every code that a `PillionError` can carry, with what it means. Programs may branch on these. */
export const errorCodes = {
  INVALID_OPTIONS: 'An option of the host, or a declaration handed to it, is not valid.',
  HOST_NOT_STARTED: 'The host was used before `start()` resolved.',
  HOST_STOPPED: 'The host was used after `stop()`, or was stopped during the work.',
  PIN_RELEASED: 'A pin was used after its release.',
  ABORTED: "The caller's signal aborted the work.",

  MANIFEST_NOT_FOUND: 'The folder is missing or holds no manifest.',
  MANIFEST_INVALID: 'The manifest cannot be read, or breaks a rule of its format.',
  FILES_UNREADABLE: "The extension's files cannot be listed or read, or there are too many.",
  DUPLICATE_EXTENSION: 'Two folders have the same extension id.',
  SLOT_CONFLICT: 'Two extensions claim one slot.',
  MODEL_CONFLICT: 'An extension offers a model that the host has, without owning its slot.',
  DEPENDENCY_MISSING: 'Nothing provides a capability that the extension requires.',
  DEPENDENCY_AMBIGUOUS: 'Several extensions provide a capability that the extension requires.',
  DEPENDENCY_CYCLE: 'Extensions require each other in a circle.',
  DEPENDENCY_FAILED: 'An extension that this one requires did not start.',

  CONFIG_INVALID: "An extension's config does not fit the schema in its manifest.",
  UNKNOWN_EXTENSION: 'The catalog has no such extension, or did not install it.',
  CONSENT_REQUIRED: 'The extension is not enabled, or asks for more than was agreed to.',
  POLICY_DENIED: "The catalog's allow or deny list keeps the extension from running.",
  HOST_TOO_OLD: 'The extension needs a later version of the host.',
  UNSAFE_FILES: "A path leads out of the extension's folder, or every user may write its code.",
  INSTALL_REFUSED: 'The source of an install is malformed, unsafe or too large.',
  INSTALL_FAILED: 'The source or its dependencies could not be fetched or written.',

  SANDBOX_UNAVAILABLE: 'The extension is to be confined, and no sandbox can be made here.',
  SANDBOX_DENIED: 'A confined extension wants more than its sandbox has.',
  SPAWN_FAILED: 'The process could not be created.',
  WATCHDOG_FAILED: 'The process that ends the sidecars of a killed host keeps dying, or cannot be started.',
  START_TIMEOUT: 'The extension was not ready within the start budget.',
  HANDSHAKE_FAILED: 'The handshake was refused, malformed, or went beyond the manifest.',
  STOP_FIRST_BUSY: 'A stop-first extension did not finish its calls in time to be replaced.',

  EXTENSION_EXITED: 'The process ended, or closed its pipes.',
  MEMORY_EXCEEDED: "The extension's processes held more memory than its limit, and were killed.",
  LIMIT_NOT_ENFORCED: 'A limit that was set for the extension cannot be held on this platform.',
  EXTENSION_UNHEALTHY: 'The extension fails its health probes, or keeps timing out.',
  EXTENSION_DOWN: 'The extension is starting, restarting or stopped, or could not be woken.',
  EXTENSION_BUSY: 'The extension has no place for the call, or does not read what the host writes.',
  EXTENSION_ERROR: "The extension answered with an error, or a tool of the host's threw.",
  EXTENSION_REPLACED: 'A reload has replaced the extension that the work needed.',
  DRAIN_SLOW: 'Work still holds an old generation a minute after the cutover.',
  DRAIN_EXPIRED: 'Work on an old generation outlasted `drainMs`.',
  PROTOCOL_VIOLATION: 'The extension sent something that the protocol does not allow.',
  FRAME_TOO_LARGE: 'A message is over the frame limit.',
  CALL_TIMEOUT: 'The extension did not answer in time.',

  UNKNOWN_HOOK_POINT: 'The host has no such hook point.',
  UNKNOWN_SLOT: 'The host has no such slot.',
  UNKNOWN_CAPABILITY: 'The host has no such capability.',
  UNKNOWN_KIND: 'The host has no such kind of contribution.',
  UNKNOWN_CONTRIBUTION: 'No contribution of this kind is on offer under this id.',
  UNKNOWN_OPERATION: 'The contribution has no such operation.',
  UNKNOWN_MODEL: 'No extension, and not the host, offers this model.',
  UNKNOWN_ACTION: 'No extension has this UI action.',
  UNKNOWN_FORM: 'The scope has no open form with this key.',
  FORM_BUSY: 'An earlier submit of the form has not ended.',
  INVALID_PAYLOAD: "What the host passed in does not fit the call's schema.",
  INVALID_REPLACEMENT: "An extension's replacement does not fit the hook point.",
  INVALID_DECISION: 'An extension gave a decision that the hook point does not take.',
  UNDECLARED_CONTRIBUTION: 'The extension contributes something that its manifest does not declare.',
  INVALID_CONTRIBUTION: 'A contribution does not fit its kind.',
  CONTRIBUTION_CONFLICT: "A contribution or an alias was left out by its kind's conflict rule.",
  NOT_AUTHORIZED: 'The contribution is only for callers whom the host has authorized.',
  METHOD_REFUSED: 'A gateway method refused, with a code of its own.',
  CALL_BLOCKED: 'A hook, or the host, did not let an invoke through.',
  INVALID_RESULT: "A contribution's answer does not fit its operation's schema.",
  OBSERVATIONS_DROPPED: 'An observer fell behind, or went down, and lost observations.',
  EVENTS_DROPPED: 'An extension fell behind, or went down, and lost events of the bus.',
  LISTENER_FAILED: "One of the host's own event listeners threw, or its tracer did.",

  STREAM_FAILED: 'The provider refused the stream or reported a failure.',
  STREAM_INTERRUPTED: 'The provider broke the stream off.',
  STREAM_GAP: 'Chunks of the stream are missing, or contradict its end.',
  STREAM_IDLE: 'The provider sent nothing for the idle timeout.',
  STREAM_OVERFLOW: 'The provider ran further ahead of its reader than the host will buffer.',
  STREAM_CONSUMED: 'A stream was read twice.',

  UNKNOWN_SERVICE: 'The host has no such service or method.',
  CAPABILITY_DENIED: "The extension's manifest does not declare the capability that a service needs.",
  INVALID_PARAMS: "What an extension passed in does not fit the service's schema.",
  SERVICE_FAILED: "The host's service failed.",
  FENCED: 'The extension is not, or no longer, part of the active generation.',
  EFFECT_IN_SETUP: 'An extension wrote, showed or asked something before its setup had ended.',
  NESTING_TOO_DEEP: 'Hooks and services call each other too deeply.',
  LIMIT_EXCEEDED: 'The extension is over a stated limit.',
  FEATURE_UNAVAILABLE: 'The other end does not have the feature that the call needs.',
  STATE_UNAVAILABLE: 'A state file is locked, has a newer format, or cannot be read or written.',
  STATE_CORRUPT: 'A state file could not be read, and was set aside.',
  STATE_SCHEMA_CHANGED: 'The stored state has another schema version than the writer.',
  STATE_MIGRATION_FAILED: 'Stored state could not be brought to the new schema version.',
  OUTSIDE_WORKSPACE: 'A path leads out of the workspace.',
  PROTECTED_PATH: "A path leads into version control, or into Pillion's own files.",
  FILE_NOT_FOUND: 'The workspace has no such file or folder.',
  FILE_EXISTS: 'A file that was to be created exists already.',
  WRONG_FILE_KIND: 'A path names another kind of thing than the call takes.',
  WRITE_CANCELLED: 'An extension cancelled the write from a hook.',
  WORKSPACE_FAILED: 'The file system refused a read or a change in the workspace.',
  WORKSPACE_BUSY: 'Another writer kept the workspace for the whole wait.',
  LEASE_LOST: 'The write lease was taken from this host during a run.',
  UNKNOWN_CHECKPOINT: 'There is no such checkpoint, or it is no longer kept.',
  CHECKPOINTS_UNAVAILABLE:
    'Stored checkpoints are corrupt, have a newer format, or cannot be read or written.',
  AUDIT_FAILED: 'Records could not be written to the audit log.',
  WATCH_FAILED: "An extension's files cannot be watched, or it keeps triggering its own reload.",

  INSPECTOR_UNAVAILABLE: 'The inspector cannot listen on its address, or cannot carry out a command.',
  INSPECTOR_READ_ONLY: 'A read-only inspector was asked to change something.',
  TRACE_UNAVAILABLE: 'A trace file cannot be read or written, or is no trace.',
  MODEL_FAILED: 'A model test found steps after which a promise or an invariant does not hold.',
} as const;

export type ErrorCode = keyof typeof errorCodes;

/** A `PillionError` as it appears in reports, snapshots and events. */
export interface ErrorJson {
  readonly code: ErrorCode;
  /** Names the cause: the field, the file and line, the exit code, the end of stderr. */
  readonly message: string;
  /** The next step. */
  readonly hint: string;
  /** The id of the extension concerned, if one is. */
  readonly extension?: string;
  /** The facts of the message, for programs. */
  readonly details?: Readonly<Record<string, unknown>>;
}

export class PillionError extends Error implements ErrorJson {
  override readonly name = 'PillionError';
  readonly code: ErrorCode;
  readonly hint: string;
  readonly extension?: string;
  readonly details?: Readonly<Record<string, unknown>>;

  constructor(code: ErrorCode, facts: Omit<ErrorJson, 'code'> & { readonly cause?: unknown }) {
    super(facts.message, facts.cause === undefined ? undefined : { cause: facts.cause });
    this.code = code;
    this.hint = facts.hint;
    this.extension = facts.extension;
    this.details = facts.details;
  }

  toJSON(): ErrorJson {
    const { code, message, hint, extension, details } = this;
    return definedFields({ code, message, hint, extension, details });
  }
}

/** The same error, with its cause, and with these facts in place of its own. */
export function reworded(error: PillionError, facts: Partial<Omit<ErrorJson, 'code'>>): PillionError {
  return new PillionError(error.code, { ...error.toJSON(), cause: error.cause, ...facts });
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** For work whose failure only means that there is no answer. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Keeps a `PillionError` as it is, and gives anything else the code and the hint of its circumstances. */
export function toPillionError(
  thrown: unknown,
  code: ErrorCode,
  facts: { readonly doing: string; readonly hint: string; readonly extension?: string },
): PillionError {
  if (thrown instanceof PillionError) return thrown;
  const { doing, ...rest } = facts;
  return new PillionError(code, { ...rest, message: `${doing}: ${messageOf(thrown)}`, cause: thrown });
}

/** The error for an aborted signal. The runtime's own signals carry theirs as the reason. */
export function abortError(signal: AbortSignal): PillionError {
  if (signal.reason instanceof PillionError) return signal.reason;
  return new PillionError('ABORTED', {
    message: `The call was aborted: ${messageOf(signal.reason)}`,
    hint: 'The signal passed to the call fired. Its reason is the cause of this error.',
    cause: signal.reason,
  });
}
