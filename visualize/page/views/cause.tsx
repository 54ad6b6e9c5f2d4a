import { useLayoutEffect, useRef } from 'preact/hooks';
import { duration, exactClock } from '../model/format.js';
import type { Mark, Span } from '../model/timeline.js';
import { Failure, IconButton } from './parts.js';

const causes = new Map(
  Object.entries({
    start: 'The host started.',
    request: 'A reload was asked for.',
    watch: 'Watched files changed.',
    join: 'An extension that was late came up.',
    recovery: 'An extension crashed after its files had changed.',
  }),
);

export function markTitle({ event: { report } }: Mark): string {
  return `${report.status === 'committed' ? 'Cutover' : 'Rollback'} to generation ${report.generation}`;
}

/** Why a cutover, a rollback or a sidecar's trouble came about. It takes the focus, and gives it back. */
export function Cause({ of, onClose }: { of: Mark | Span; onClose: () => void }) {
  const dialog = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const [own, opener] = [dialog.current, document.activeElement];
    own?.focus();
    return () => {
      if (opener instanceof HTMLElement && own?.contains(document.activeElement)) opener.focus();
    };
  }, [of]);

  const title = 'event' in of ? markTitle(of) : `${of.sidecar.key} is ${of.sidecar.phase}`;
  return (
    <div
      ref={dialog}
      class="cause"
      role="dialog"
      aria-label={title}
      tabIndex={-1}
      onKeyDown={({ key }) => key === 'Escape' && onClose()}
    >
      <h3>
        <span class="clipped">{title}</span>
        <time class="faint">{exactClock(of.at)}</time>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </h3>
      {'event' in of ? (
        <Reload {...of} />
      ) : of.sidecar.error ? (
        <Failure error={of.sidecar.error} />
      ) : (
        <p>{of.sidecar.phase === 'unhealthy' ? 'Its health probes fail.' : 'No error was reported.'}</p>
      )}
    </div>
  );
}

function Reload({ event: { cause, report }, tookMs }: Mark) {
  const facts = {
    Trigger: causes.get(cause) ?? cause,
    Took: tookMs === undefined ? '' : duration(tookMs),
    Started: report.started.join(', '),
    Stopped: report.stopped.join(', '),
  };
  return (
    <>
      {report.failed.map(({ error }) => (
        <Failure error={error} />
      ))}
      <dl>
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <>
                <dt>{name}</dt>
                <dd class="text">{value}</dd>
              </>
            ),
        )}
      </dl>
    </>
  );
}
