import { useEffect } from 'preact/hooks';
import type { ActionResult } from '../../../src/host/api.js';
import type { ReloadReport } from '../../../src/contract/reload-report.js';
import type { Request, Result } from '../connection.js';
import { IconButton, toneOf, type Tone } from './parts.js';

export interface Notice {
  readonly tone: Tone;
  readonly text: string;
  /** Of a reload in which something failed. */
  readonly report?: ReloadReport;
}

const SHOWN_MS = 5_000;

interface NoticeProps {
  readonly notice: Notice | undefined;
  readonly onExplain: (report: ReloadReport) => void;
  readonly onClose: () => void;
}

/** It has a place of its own in the header, where it covers nothing. Bad news stays until it is dismissed. */
export function NoticeLine({ notice, onExplain, onClose }: NoticeProps) {
  useEffect(() => {
    const timer = notice && notice.tone !== 'bad' ? setTimeout(onClose, SHOWN_MS) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div class="grow" role="status">
      {notice && (
        <div class={`notice ${notice.tone}`}>
          <p class={notice.report ? 'text brief' : 'text'}>{notice.text}</p>
          {notice.report && (
            <button class="link" onClick={() => onExplain(notice.report!)}>
              Show the cause
            </button>
          )}
          <IconButton icon="close" label="Dismiss" onClick={onClose} />
        </div>
      )}
    </div>
  );
}

export function describeResult(request: Request, result: Result): Notice | undefined {
  if (!result.ok) return { tone: 'bad', text: `${result.error.message} ${result.error.hint}` };
  if (request.type === 'ui.action' || request.type === 'ui.submit') {
    const { accepted, message } = result.value as ActionResult;
    const verdict = `${request.extension} ${accepted ? 'accepted' : 'refused'} it.`;
    return { tone: accepted ? 'good' : 'warn', text: message ? `${request.extension}: ${message}` : verdict };
  }
  if (request.type !== 'reload' && request.type !== 'restart') return undefined;
  const report = result.value as ReloadReport;
  const { status, generation, failed } = report;
  const verdict = {
    committed: `Generation ${generation} is active.`,
    unchanged: `Nothing has changed: generation ${generation} stays.`,
    'rolled-back': `Rolled back: generation ${generation} stays.`,
  }[status];
  const [failure] = failed;
  return failure
    ? { tone: 'bad', text: `${verdict} ${failure.error.message.split('\n')[0]}`, report }
    : { tone: toneOf(status), text: verdict };
}
