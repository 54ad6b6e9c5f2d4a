import type { EventSink } from '../../ports/events.js';
import type { UiOptions } from './api.js';
import { messageOf, PillionError } from '../../base/errors.js';
import type { QuestionKind, SurfacePayload } from '../../contract/schemas/ui.js';
import type { Question } from '../../contract/ui-events.js';
import type { ServiceContext } from '../../calls/service-handlers.js';
import type { SurfaceRegistry } from './registry.js';
import type { UiRequest } from './payloads.js';
import type { UiClient } from './client.js';
import { secretsOf, ShownForm } from './presentation.js';

type Values = Record<string, unknown>;

/** Puts the questions of extensions to the host's handler. */
export class Questions {
  /** The scope of each that is open. */
  readonly #open = new Map<AbortController, string | undefined>();
  #asked = 0;

  constructor(
    private readonly registry: SurfaceRegistry,
    private readonly events: EventSink,
    private readonly handler: UiOptions['ask'],
  ) {}

  /** Gives nothing for a question that is cancelled or withdrawn. */
  async ask(
    client: UiClient,
    request: UiRequest<QuestionKind>,
    { extension, callId, signal, pauseDeadline }: ServiceContext,
    scope: string | undefined,
  ): Promise<Values | undefined> {
    const { surfaceId, kind } = request;
    const { payload, bytes } = client.read(request, 'question', scope);
    if (!this.handler || client.isClosed) return undefined;

    const controller = new AbortController();
    client.openQuestion(controller, surfaceId);
    this.#open.set(controller, scope);
    const withdrawn = new Promise<undefined>((resolve) =>
      controller.signal.addEventListener('abort', () => resolve(undefined)),
    );
    signal.addEventListener('abort', () => controller.abort(signal.reason));
    pauseDeadline();
    const close = () => {
      client.closeQuestion(controller);
      this.#open.delete(controller);
    };

    const turn = client.turnOf(controller, payload, bytes);
    if (turn) await Promise.race([withdrawn, turn]);
    if (controller.signal.aborted) {
      close();
      return undefined;
    }

    const sent = payload as SurfacePayload<'form'>;
    client.sidecar.conceal(secretsOf(sent));
    // No fields stand for one, of the question's own kind.
    const fields = sent.fields.length > 0 ? sent.fields : [{ key: 'value', kind, label: sent.message }];
    const form = new ShownForm({ ...sent, fields }, client.clean);
    const id = String(++this.#asked);
    const question = { id, extension, surfaceId, kind, ...form.payload };
    const scoped = scope === undefined ? {} : { scope };
    this.registry.openQuestion({ type: 'ui.question.opened', question, ...scoped });

    const asker = { scope, callId, signal: controller.signal };
    // A handler that ignores its signal holds nothing up.
    const values = await Promise.race([withdrawn, this.#consult(question, form, asker)]);
    close();
    client.sidecar.conceal(secretsOf(sent, values));
    const outcome = values ? 'answered' : controller.signal.aborted ? 'withdrawn' : 'cancelled';
    this.registry.closeQuestion({ type: 'ui.question.closed', id, outcome, ...scoped });
    return values;
  }

  dropScope(scope: string): void {
    const reason = new PillionError('ABORTED', {
      message: 'The scope of the question was dropped.',
      hint: 'Stop showing it: the extension has been told that it was cancelled.',
    });
    for (const [controller, itsScope] of this.#open) if (itsScope === scope) controller.abort(reason);
  }

  /**
   * A fault of the host's cancels the question. As an error it would fail the extension's handler,
   * and an optional guard that fails is skipped: the call would pass with nobody having agreed.
   */
  async #consult(
    question: Question,
    form: ShownForm,
    asker: Pick<ServiceContext, 'scope' | 'callId' | 'signal'>,
  ) {
    const { extension } = question;
    try {
      const answer = await this.handler?.(question, asker);
      if (answer === undefined || answer === null) return undefined;
      const read = form.read(answer, { complete: false });
      if (read.problem !== undefined) throw new Error(read.problem);
      return Object.keys(read.value).length > 0 ? read.value : undefined;
    } catch (thrown) {
      if (asker.signal.aborted) return undefined;
      this.events.warn(
        new PillionError('SERVICE_FAILED', {
          extension,
          message: `The host's ui.ask failed, so a question of "${extension}" was cancelled: ${messageOf(thrown)}`,
          hint: "Return values by field key that fit the question's fields, or undefined to cancel.",
          cause: thrown,
        }),
      );
      return undefined;
    }
  }
}
