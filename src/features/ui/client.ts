import { filter, merge, take, takeUntil } from 'rxjs';
import type { Instance } from '../../actors/sidecar/instance.js';
import type { Sidecar } from '../../actors/sidecar/sidecar.js';
import type { FullClock } from '../../base/clock.js';
import { attempt, PillionError } from '../../base/errors.js';
import { formatBytes, wireLimits } from '../../base/limits.js';
import type { FormField, SurfaceKind } from '../../contract/schemas/ui.js';
import { shorten } from '../../base/shorten.js';
import type { Surface } from '../../contract/ui-events.js';
import type { SurfaceRegistry, SurfaceEntry } from './registry.js';
import { readPayload, type Publication, type UiRequest } from './payloads.js';
import { uiLimits } from './limits.js';
import { Pacer } from './pacer.js';
import { present, secretsOf, type Clean } from './presentation.js';

/** The UI of one process: what it may show, and for how long. Nothing that it shows outlives it. */
export class UiClient {
  isClosed = false;

  /** For withdrawing each of its open questions. */
  readonly #questions = new Set<AbortController>();
  #endPause: (() => void) | undefined;
  /** In the order of their last publish. */
  readonly #entries = new Set<SurfaceEntry>();
  readonly #pacer: Pacer<SurfaceEntry>;
  readonly #questionPacer: Pacer<AbortController>;
  #bytes = 0;

  constructor(
    readonly sidecar: Sidecar,
    readonly instance: Instance,
    private readonly registry: SurfaceRegistry,
    clock: FullClock,
  ) {
    this.#pacer = new Pacer(uiLimits.publishesPerSecond, clock);
    this.#questionPacer = new Pacer(uiLimits.publishesPerSecond, clock);
    const isLeaving = () => sidecar.state === 'draining' || sidecar.state === 'stopped';
    const closed$ = merge(instance.lost$, sidecar.changes$.pipe(filter(isLeaving))).pipe(take(1));
    const cutover$ = sidecar.role$.pipe(filter((role) => role === 'replaced'));
    this.isClosed = isLeaving();
    // Its forms stay past the cutover: a call that it is finishing may be waiting for one.
    cutover$
      .pipe(takeUntil(closed$))
      .subscribe(() => this.#remove([...this.#entries].filter(({ form }) => !form)));
    closed$.subscribe(() => this.#close());
  }

  readonly clean: Clean = (text) => this.instance.output.show(text);

  get hasForm(): boolean {
    return [...this.#entries].some(({ form }) => form);
  }

  /** Returns whether it was accepted. Throws when it is invalid, or over a limit. */
  publish(request: UiRequest<SurfaceKind>, scope: string | undefined): boolean {
    const { registry } = this;
    const { surfaceId, kind } = request;
    const key = `${this.sidecar.id}:${surfaceId}`;
    const { payload, bytes } = this.read(request, kind, scope);
    const publication = { surfaceId, kind, payload } as Publication;
    const mayShow = () =>
      kind === 'notification' ||
      registry.replacedBy(key, scope).every(({ client }) => this.#mayReplace(client));
    if (this.isClosed || !mayShow()) return false;

    const seen = kind === 'notification' ? undefined : registry.find(key, scope);
    const previous = seen?.client === this && seen.surface.scope === scope ? seen : undefined;
    if (kind !== 'notification' && !previous) this.#checkRoom(surfaceId, scope);

    const show = () => mayShow() && this.#show(publication, key, scope, bytes);
    const cost = costOf(payload, bytes);
    if (this.#pacer.take(cost)) show();
    else if (previous && !previous.form && kind !== 'form') {
      // A progress bar may skip steps, but it must not miss its last. What waits is stored too.
      this.#pacer.postpone(previous, cost, show);
      this.#makeRoom();
    } else {
      throw this.overLimit(
        `publishes more than ${uiLimits.publishesPerSecond} times a second, so the ${kind} "${surfaceId}" is refused`,
        `Publish less often. A publish counts once for each ${formatBytes(uiLimits.bytesPerPublish)}, and for each ${uiLimits.itemsPerPublish} fields or options.`,
      );
    }
    return true;
  }

  /** Throws unless the payload is within the limit, and fits its kind. A question's payload is a form. */
  read(request: UiRequest, kind: SurfaceKind | 'question', scope = ''): { payload: object; bytes: number } {
    const { id: extension } = this.sidecar;
    const what = () => `${kind} "${this.sidecar.clean(shorten(request.surfaceId, uiLimits.idLength))}"`;
    const bytes = sizeOf(request.payload) + Buffer.byteLength(scope);
    if (bytes > uiLimits.payloadBytes) {
      throw this.overLimit(
        `sent too large a payload for the ${what()}: the limit is ${formatBytes(uiLimits.payloadBytes)}`,
        'Show a summary, and put the rest in a file.',
      );
    }
    const read = readPayload(kind === 'question' ? 'form' : kind, request.surfaceId, request.payload);
    if (read.problem === undefined) return { payload: read.value, bytes };
    throw new PillionError('INVALID_PARAMS', {
      extension,
      message: `"${extension}" sent an invalid ${what()}: ${this.sidecar.clean(read.problem)}`,
      hint: 'Correct that field. Nothing was shown.',
    });
  }

  overLimit(what: string, hint: string): PillionError {
    const { id: extension } = this.sidecar;
    return new PillionError('LIMIT_EXCEEDED', { extension, message: `"${extension}" ${what}.`, hint });
  }

  /** Throws if too many are open. */
  openQuestion(question: AbortController, surfaceId: string): void {
    if (this.#questions.size >= uiLimits.openQuestions) {
      throw this.overLimit(
        `already has ${uiLimits.openQuestions} open questions, so "${surfaceId}" is refused`,
        'Wait for an answer before asking more.',
      );
    }
    // From here on the SDK holds questions back, so any of its calls may be waiting for a person.
    if (this.#questions.add(question).size >= wireLimits.concurrentQuestions)
      this.#endPause ??= this.sidecar.deadlinePause.begin();
  }

  /** Questions have an allowance like that of publishes. Beyond it they wait: a refusal would get an optional guard skipped. */
  turnOf(question: AbortController, payload: object, bytes: number): Promise<void> | undefined {
    const cost = costOf(payload, bytes);
    if (this.#questionPacer.take(cost)) return undefined;
    return new Promise((resolve) => this.#questionPacer.postpone(question, cost, resolve));
  }

  closeQuestion(question: AbortController): void {
    this.#questionPacer.cancel(question);
    this.#questions.delete(question);
    if (this.#questions.size >= wireLimits.concurrentQuestions) return;
    this.#endPause?.();
    this.#endPause = undefined;
  }

  track(entry: SurfaceEntry): void {
    this.#entries.add(entry);
    this.#bytes += entry.bytes;
  }

  untrack(entry: SurfaceEntry): void {
    this.#entries.delete(entry);
    this.#pacer.cancel(entry);
    this.#bytes -= entry.bytes;
  }

  /** Only the active sidecar takes a key from another. */
  #mayReplace(other: UiClient): boolean {
    return other === this || this.sidecar.role$.value === 'active';
  }

  #show(publication: Publication, key: string, scope: string | undefined, bytes: number): void {
    const { surfaceId, kind } = publication;
    if (publication.kind === 'form') this.sidecar.conceal(secretsOf(publication.payload));
    const { payload, form } = present(publication, this.clean);
    const surface = {
      key,
      extension: this.sidecar.id,
      surfaceId,
      kind,
      payload,
      ...(scope !== undefined && { scope }),
      generation: this.registry.generation(),
    } as Surface;
    const entry = { surface, client: this, bytes, form };
    if (kind === 'notification') return this.registry.notify(entry);
    this.registry.post(entry);
    this.#makeRoom();
  }

  #checkRoom(surfaceId: string, scope: string | undefined): void {
    const shown = [...this.#entries].filter(({ surface }) => surface.scope === scope);
    if (shown.length < uiLimits.surfacesPerScope) return;
    throw this.overLimit(
      `already shows ${uiLimits.surfacesPerScope} surfaces, so "${surfaceId}" is refused`,
      'Publish under an id that is in use, which replaces that surface.',
    );
  }

  /** Scopes come and go, and nothing says which are over. The longest quiet is the likeliest. */
  #makeRoom(): void {
    for (const entry of this.#entries) {
      const bytes = this.#bytes + this.#pacer.waitingCost * uiLimits.bytesPerPublish;
      if (this.#entries.size <= uiLimits.surfaces && bytes <= uiLimits.storedBytes) return;
      if (entry.surface.scope === undefined) continue;
      this.registry.remove(entry);
      this.sidecar.warn(
        this.overLimit(
          `has more than ${uiLimits.surfaces} surfaces or ${formatBytes(uiLimits.storedBytes)} in all scopes, so its oldest, "${entry.surface.surfaceId}", was removed`,
          'Call host.ui.dropScope(scope) when a scope is over.',
        ),
      );
    }
  }

  #remove(entries: readonly SurfaceEntry[]): void {
    for (const entry of entries) this.registry.remove(entry);
  }

  #close(): void {
    this.isClosed = true;
    this.#remove([...this.#entries, ...this.registry.unseenOf(this)]);
    for (const question of this.#questions) question.abort(this.sidecar.downError());
  }
}

/** Never more than the allowance of one second, so that any payload can be shown. */
function costOf(payload: object, bytes: number): number {
  const { fields = [], actions = [] } = payload as { fields?: Partial<FormField>[]; actions?: object[] };
  const lengthOf = (list: unknown) => (Array.isArray(list) ? list.length : 0);
  const items = fields.reduce(
    (sum, field) => sum + 1 + lengthOf(field.options) + lengthOf(field.default),
    actions.length,
  );
  const cost = Math.ceil(bytes / uiLimits.bytesPerPublish) + Math.floor(items / uiLimits.itemsPerPublish);
  return Math.min(cost, uiLimits.publishesPerSecond);
}

function sizeOf(payload: unknown): number {
  // It may be nested more deeply than the stack allows.
  return attempt(() => Buffer.byteLength(JSON.stringify(payload))) ?? Number.POSITIVE_INFINITY;
}
