import { PillionError } from '../../base/errors.js';
import { exceedsBytes, formatBytes, KiB, wireLimits } from '../../base/limits.js';
import type { ResultOf } from '../../protocol/v2/methods.js';
import { contentLimits, ContentStore } from './content-store.js';
import type { NativeChannel } from './native-channel.js';

/** Room for the rest of a frame around an inline payload. */
const ENVELOPE_BYTES = 64 * KiB;

/** Hook payloads on their way out and back: inline, or as content references. */
export class Payloads {
  readonly store = new ContentStore();

  constructor(private readonly channel: NativeChannel) {}

  /** The `payload` member as JSON text, and the reference to release afterwards, if it needed one. */
  pack(json: string): { readonly member: string; readonly contentRef?: string } {
    const { extension, features } = this.channel;
    const inlineLimit = features.has('inline')
      ? wireLimits.frameBytes - ENVELOPE_BYTES
      : wireLimits.inlinePayloadBytes;
    if (!exceedsBytes(json, inlineLimit)) return { member: `"payload":${json}` };

    const bytes = Buffer.from(json);
    if (bytes.length > wireLimits.contentObjectBytes) {
      throw new PillionError('FRAME_TOO_LARGE', {
        extension,
        message: `A payload of ${formatBytes(bytes.length)} for "${extension}" is over the limit of ${formatBytes(wireLimits.contentObjectBytes)}.`,
        hint: 'Send less at a time, or pass the path of a file.',
      });
    }
    const stored = this.store.put(bytes);
    if (!stored) {
      throw new PillionError('EXTENSION_BUSY', {
        extension,
        message: `The pending calls to "${extension}" already hold ${formatBytes(contentLimits.neededBytes)} of payloads.`,
        hint: 'Make fewer large calls at once.',
      });
    }
    const externalized = JSON.stringify([{ jsonPointer: '/payload', ...stored }]);
    return { member: `"payload":null,"externalized":${externalized}`, contentRef: stored.contentRef };
  }

  /** A replacement may name content that the host holds, in place of a value. */
  replacementOf({ replacement, externalized = [] }: ResultOf<'extension/intercept'>): unknown {
    const [descriptor] = externalized;
    if (!descriptor) return replacement ?? undefined;
    if (
      externalized.length > 1 ||
      descriptor.jsonPointer !== '/replacement' ||
      (replacement ?? null) !== null
    ) {
      throw this.channel.violation(
        'result.externalized: must be one entry, for "/replacement", which must then be null',
      );
    }
    const text = this.store.text(descriptor);
    if (text !== undefined) return JSON.parse(text);
    throw this.channel.violation(
      'result.externalized[0]: the host holds no content with this contentRef, totalBytes and sha256',
    );
  }
}
