import { useLayoutEffect, useRef } from 'preact/hooks';
import { duration, exactClock } from '../model/format.js';
import type { Mark } from '../model/timeline.js';
import type { Explained } from '../view.js';
import { Failure, IconButton } from './parts.js';

const causes = new Map(
  Object.entries({
    start: 'The host was starting.',
    request: 'A reload was asked for.',
    watch: 'Watched files changed.',
    join: 'An extension that was late came up.',
    recovery: 'An extension crashed after its files had changed.',
  }),
);

export function markTitle({ event: { report } }: Mark): string {
  if (report.status === 'committed') return `Cutover to generation ${report.generation}`;
  return report.generation === 0 ? 'Failed start' : `Rollback to generation ${report.generation}`;
}

function titleOf(of: Explained): string {
  if ('event' in of) return markTitle(of);
  return 'sidecar' in of ? `${of.sidecar.key} is ${of.sidecar.phase}` : `${of.id} has failed`;
}

/** Why a cutover, a rollback or a sidecar's trouble came about. It takes the focus, and gives it back. */
export function Cause({ of, onClose }: { of: Explained; onClose: () => void }) {
  const dialog = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const [own, opener] = [dialog.current, document.activeElement];
    own?.focus();
    return () => {
      if (opener instanceof HTMLElement && own?.contains(document.activeElement)) opener.focus();
    };
  }, [of]);

  const title = titleOf(of);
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
        <span class="text">{title}</span>
        <time class="faint">{'at' in of && exactClock(of.at)}</time>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </h3>
      {'event' in of ? (
        <Reload {...of} />
      ) : 'id' in of ? (
        <Failure error={of.error} />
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
