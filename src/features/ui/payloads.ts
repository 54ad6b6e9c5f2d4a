import { isRecord } from '../../base/json.js';
import { plainText } from '../../base/plain-text.js';
import {
  surfacePayloads,
  type QuestionKind,
  type SurfaceKind,
  type SurfacePayload,
} from '../../contract/schemas/ui.js';
import { shorten } from '../../base/shorten.js';
import { suggest } from '../../base/suggest.js';
import { decode, type Validation } from '../../base/validate.js';
import { uiLimits } from './limits.js';

export type Publication = {
  [Kind in SurfaceKind]: {
    readonly surfaceId: string;
    readonly kind: Kind;
    readonly payload: SurfacePayload<Kind>;
  };
}[SurfaceKind];

/** A publish or a question whose payload has not been read yet. */
export interface UiRequest<Kind = SurfaceKind | QuestionKind> {
  readonly surfaceId: string;
  readonly kind: Kind;
  readonly payload: unknown;
}

export function readPayload(kind: SurfaceKind, surfaceId: string, payload: unknown): Validation<object> {
  const schema = surfacePayloads[kind];
  const known = Object.keys(schema.shape);
  const unknown = isRecord(payload) ? Object.keys(payload).find((key) => !known.includes(key)) : undefined;
  if (unknown !== undefined) {
    const key = shorten(unknown, uiLimits.idLength);
    return { problem: `payload.${key}: there is no such field. ${suggest(key, known)}` };
  }
  const read = decode(schema, payload, 'payload');
  if (read.problem !== undefined) return read;

  // An id must come back as it was sent, so it cannot be cleaned. One that would need it is refused.
  const { fields = [] } = kind === 'form' ? (read.value as SurfacePayload<'form'>) : {};
  const { actions = [] } = read.value as SurfacePayload<'card'>;
  const unprintable = [
    { path: 'surfaceId', id: surfaceId },
    ...fields.map(({ key }, index) => ({ path: `payload.fields[${index}].key`, id: key })),
    ...actions.map(({ actionId }, index) => ({ path: `payload.actions[${index}].actionId`, id: actionId })),
  ].find(({ id }) => id.length > uiLimits.idLength || id.includes('\n') || plainText(id) !== id);
  if (!unprintable) return read;
  const rule = `one line of at most ${uiLimits.idLength} characters, with no control characters`;
  return { problem: `${unprintable.path}: must be ${rule}` };
}
