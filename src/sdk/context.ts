import { PillionError } from '../base/errors.js';
import { DATA_DIR_VARIABLE } from '../protocol/v2/features.js';
import type { Call } from './call.js';
import { createLog } from './log.js';
import { sendProgress } from './progress.js';
import { callService, createServiceClient } from './services.js';
import { createState, type State } from './state.js';
import type { Context, Log } from './types.js';
import { createUi, type Ui } from './ui.js';
import { createWorkspace, type Workspace } from './workspace.js';

/** The `ctx` of a handler. Each helper is made when it is first used, so a call pays only for those. */
export class CallContext implements Context {
  readonly #call: Call;
  #log: Log | undefined;
  #ui: Ui | undefined;
  #state: State | undefined;
  #workspace: Workspace | undefined;

  constructor(call: Call) {
    this.#call = call;
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }

  get scope(): string | undefined {
    return this.#call.tag?.scope;
  }

  get meta(): unknown {
    return this.#call.tag?.meta;
  }

  get callId(): string | undefined {
    return this.#call.tag?.callId;
  }

  get traceContext(): Context['traceContext'] {
    return this.#call.tag?.trace;
  }

  get recheck(): boolean {
    return this.#call.tag?.recheck ?? false;
  }

  get progress(): Context['progress'] {
    return (progress) => sendProgress(this.#call, progress);
  }

  get config(): unknown {
    return this.#call.host.config;
  }

  get id(): string {
    return this.#call.host.extensionId;
  }

  get workspaceRoot(): string {
    return this.#call.host.workspaceRoot;
  }

  get dataDir(): string {
    const folder = process.env[DATA_DIR_VARIABLE];
    if (folder) return folder;
    throw new PillionError('FEATURE_UNAVAILABLE', {
      message: 'The host has given this extension no data folder.',
      hint: `Pillion gives one if it can write to its home. Under another host, set ${DATA_DIR_VARIABLE} to a folder.`,
    });
  }

  get log(): Log {
    return (this.#log ??= createLog(this.#call));
  }

  get ui(): Ui {
    return (this.#ui ??= createUi(this.#call));
  }

  get state(): State {
    return (this.#state ??= createState(this.#call));
  }

  get publish(): Context['publish'] {
    return async (kind, payload) =>
      ((await callService(this.#call, 'quick', 'bus', 'publish', { kind, payload })) as { seq: number }).seq;
  }

  get workspace(): Workspace {
    return (this.#workspace ??= createWorkspace(this.#call));
  }

  get service(): Context['service'] {
    return (definition) => createServiceClient(this.#call, definition);
  }
}
