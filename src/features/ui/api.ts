import type { Observable } from 'rxjs';
import type { CallOptions } from '../../contract/calls.js';
import type { FieldValues, Question, UiEvent } from '../../contract/ui-events.js';
import type { ActionResult } from '../../ports/peer.js';

export interface UiAction {
  readonly name: `/${string}:${string}`;
  readonly extension: string;
  readonly action: string;
  readonly label?: string;
}

export interface ActionOptions extends CallOptions {
  /** The action's arguments, by name. */
  readonly args?: Readonly<Record<string, string>>;
}

/** What a front end needs to show the UI of extensions. Their questions go to the `ui.ask` option. */
export interface HostUi {
  /**
   * A reset, then what is shown now, then every change: this scope's own and the unscoped, never
   * another scope's. Completes when the host has stopped.
   */
  events(this: void, scope?: string): Observable<UiEvent>;
  /** Those of the extensions that are serving, sorted by name. */
  actions(this: void): UiAction[];
  /** @param name As in `/guard:status`. */
  invoke(this: void, name: string, options?: ActionOptions): Promise<ActionResult>;
  /** Sends values to the process that showed the form. The form closes if they are accepted. */
  submit(
    this: void,
    key: string,
    values: FieldValues,
    options?: CallOptions,
  ): Promise<{ readonly accepted: boolean }>;
  /** For a scope that is over: removes its surfaces and cancels its questions. */
  dropScope(this: void, scope: string): void;
}

export interface UiOptions {
  /**
   * Puts an extension's question to a person. Returns the values by field key, or `undefined` to cancel.
   * `signal` aborts when the answer is no longer wanted. Without a handler, every question is cancelled at once.
   */
  ask?(
    this: void,
    question: Question,
    context: { readonly scope?: string; readonly callId?: string; readonly signal: AbortSignal },
  ): FieldValues | undefined | Promise<FieldValues | undefined>;
}
