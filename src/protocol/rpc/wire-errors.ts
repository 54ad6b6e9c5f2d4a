/** The protocol's error reasons, each with its JSON-RPC code and whether a retry can help. */
export const wireReasons = {
  protocol_error: [-32600, false],
  unknown_method: [-32601, false],
  invalid_params: [-32602, false],
  internal: [-32603, true],
  unsupported_version: [-32000, false],
  capability_not_declared: [-32000, false],
  frame_too_large: [-32000, false],
  content_ref_expired: [-32000, true],
  intercept_timeout: [-32000, true],
  provider_failed: [-32000, true],
  provider_interrupted: [-32000, true],
  dependency_unsatisfied: [-32000, false],
  dependency_cycle: [-32000, false],
  stream_gap: [-32000, true],
  stream_cancelled: [-32000, false],
  shutdown_timeout: [-32000, true],
  stale_generation: [-32000, false],
  schema_mismatch: [-32000, false],
  activation_failed: [-32000, false],
  cleanup_failed: [-32000, true],
} as const satisfies Record<string, readonly [code: number, retryable: boolean]>;

export type WireReason = keyof typeof wireReasons;

/** Codes of the transport itself. These errors carry no `data`. */
export const transportCodes = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  internalError: -32603,
  tooManyRequests: -32099,
} as const;

export interface WireErrorJson {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

/** A JSON-RPC error: one that a peer sent, or one to send. */
export class WireError extends Error implements WireErrorJson {
  override readonly name = 'WireError';

  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }

  /** `extra` joins `data`, where peers ignore the members that they do not know. */
  static of(reason: WireReason, message: string, extra?: object): WireError {
    const [code, retryable] = wireReasons[reason];
    return new WireError(code, message, { reason, retryable, ...extra });
  }

  /** Believed only when the reason is known and `retryable` agrees with the table. */
  get reason(): WireReason | undefined {
    const { reason, retryable } = (this.data ?? {}) as { reason?: unknown; retryable?: unknown };
    if (typeof reason !== 'string' || !Object.hasOwn(wireReasons, reason)) return undefined;
    return wireReasons[reason as WireReason][1] === retryable ? (reason as WireReason) : undefined;
  }

  toJSON(): WireErrorJson {
    return { code: this.code, message: this.message, data: this.data };
  }
}
