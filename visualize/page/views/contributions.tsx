import { useMemo } from 'preact/hooks';
import { BreakToggle } from '../debugger/break-toggle.js';
import { counted, duration, exactClock, widthOf } from '../model/format.js';
import type { HostRecord } from '../model/recording.js';
import { Badge, Empty, Failure, type PanelProps } from './parts.js';
import { Roving } from './roving.js';

const MAX_ROWS = 200;
const keyOf = ({ kind, id }: { kind: string; id: string }) => `${kind} ${id}`;

/** What the active generation offers, of whatever kind, each with the last call of it. */
export function Contributions({ moment, matches }: PanelProps) {
  const lastCalls = useMemo(
    () => new Map(moment.invokes.map((it) => [keyOf(it.event), it])),
    [moment.invokes],
  );
  const { offer, sidecars = [] } = moment.state.generations.at(-1) ?? {};
  if (!offer) return <Empty>No extension contributes anything at this moment.</Empty>;
  // As in the host's own `list`, an extension that has stopped for good offers nothing.
  const stopped = new Set(
    sidecars.map((key) => moment.state.sidecars[key]).map((it) => it?.state === 'stopped' && it.extension),
  );
  const passing = offer.contributions.filter(
    (it) => !stopped.has(it.extension) && [it.extension, keyOf(it), it.description ?? ''].some(matches),
  );
  const unshown = Math.max(0, passing.length - MAX_ROWS);
  const unrecorded = offer.total - offer.contributions.length;
  if (passing.length + unrecorded === 0) return <Empty>None that is in force matches the search.</Empty>;
  return (
    <div class="scroller" tabIndex={0}>
      <Roving label="Breakpoints on tools">
        <table class="contributions" style={{ '--longest': widthOf(passing.map((it) => it.extension)) }}>
          <thead>
            <tr>
              {['Kind', 'Name', 'Extension', 'Last call'].map((title) => (
                <th>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {passing.slice(0, MAX_ROWS).map(({ kind, id, extension, description }) => {
              const call = lastCalls.get(keyOf({ kind, id }));
              return (
                <>
                  <tr>
                    <td class="faint text">{kind}</td>
                    <td class="text">
                      {kind === 'tools' && <BreakToggle place={{ type: 'tool', tool: id }} />}
                      <b>
                        <bdi>{id}</bdi>
                      </b>{' '}
                      <bdi class="faint">{description}</bdi>
                    </td>
                    <td class="text">{extension}</td>
                    <td class="clipped">{call && <LastCall {...call} />}</td>
                  </tr>
                  {call?.event.error && (
                    <tr class="continued">
                      <td />
                      <td colSpan={3}>
                        <Failure error={call.event.error} />
                      </td>
                    </tr>
                  )}
                </>
              );
            })}
          </tbody>
        </table>
      </Roving>
      {unshown > 0 && <Empty>Search to find {counted(unshown, 'more contribution')}.</Empty>}
      {unrecorded > 0 && <Empty>{counted(unrecorded, 'contribution')} over the limit: only counted.</Empty>}
    </div>
  );
}

function LastCall({
  at,
  event: { operation, outcome, generation, durationMs, error },
}: HostRecord<'invoke.finished'>) {
  return (
    <span title={`${operation} at ${exactClock(at)}, in generation ${generation}`}>
      <Badge word={error?.code === 'CALL_BLOCKED' ? 'blocked' : outcome} /> {duration(durationMs)}
    </span>
  );
}
