import { useEffect } from 'preact/hooks';
import type { ActionResult } from '../../../src/host/api.js';
import type { ReloadReport } from '../../../src/contract/reload-report.js';
import type { Request, Result } from '../connection.js';
import { IconButton, toneOf, type Tone } from './parts.js';

export interface Notice {
  readonly tone: Tone;
  readonly text: string;
}

const SHOWN_MS = 5_000;

/** Bad news stays until it is dismissed. */
export function Toast({ notice, onClose }: { notice: Notice | undefined; onClose: () => void }) {
  useEffect(() => {
    const timer = notice && notice.tone !== 'bad' ? setTimeout(onClose, SHOWN_MS) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div role="status">
      {notice && (
        <div class={`toast ${notice.tone}`}>
          <p class="text grow">{notice.text}</p>
          <IconButton icon="close" label="Dismiss" onClick={onClose} />
        </div>
      )}
    </div>
  );
}

export function describeResult(request: Request, result: Result): Notice {
  if (!result.ok) return { tone: 'bad', text: `${result.error.message}\n${result.error.hint}` };
  if (request.type === 'ui.action' || request.type === 'ui.submit') {
    const { accepted, message } = result.value as ActionResult;
    const verdict = `${request.extension} ${accepted ? 'accepted' : 'refused'} it.`;
    return { tone: accepted ? 'good' : 'warn', text: message ? `${request.extension}: ${message}` : verdict };
  }
  const { status, generation, failed } = result.value as ReloadReport;
  const verdict = {
    committed: `Generation ${generation} is active.`,
    unchanged: `Nothing has changed: generation ${generation} stays.`,
    'rolled-back': `Rolled back: generation ${generation} stays.`,
  }[status];
  const [failure] = failed;
  return failure
    ? { tone: 'bad', text: `${verdict}\n${failure.error.message.split('\n')[0]}` }
    : { tone: toneOf(status), text: verdict };
}
