import { counted, duration, exactClock, whole } from '../model/format.js';
import { talliedUntil } from '../model/traffic.js';
import { Badge, Empty, Failure, useNewest, type PanelProps } from './parts.js';

export function Streams({ moment, matches }: PanelProps) {
  const open = moment.holds.filter(({ kind, name = '' }) => kind === 'stream' && matches(name));
  const { shown, older } = useNewest(moment.streams, ({ event }) => matches(event.model));
  const tallied = talliedUntil(moment.traffic, moment.at, 'stream.finished');
  if (open.length + shown.length === 0) return <Empty>No stream is recorded up to this moment.</Empty>;
  return (
    <div class="scroller" tabIndex={0}>
      <table class="streams">
        <thead>
          <tr>
            <th>Ended</th>
            <th>Model</th>
            <th>Outcome</th>
            {['Generation', 'Chunks', 'Time', 'Chunks/s'].map((title) => (
              <th class="number">{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {open.map(({ name, generation, count, scope, progress }) => (
            <tr>
              <td class="faint">{count} open</td>
              <Model name={name} scope={scope} />
              <td>
                <Badge word="streaming" />
              </td>
              <td class="number">{generation}</td>
              {progress ? <Progress {...progress} count={count} /> : <td colSpan={3} />}
            </tr>
          ))}
          {shown.map(({ at, event: { model, scope, outcome, generation, chunks, durationMs, error } }) => (
            <>
              <tr>
                <td class="faint">{exactClock(at)}</td>
                <Model name={model} scope={scope} />
                <td>
                  <Badge word={outcome} />
                </td>
                <td class="number">{generation}</td>
                <Progress chunks={chunks} durationMs={durationMs} />
              </tr>
              {error && (
                <tr class="continued">
                  <td />
                  <td colSpan={6}>
                    <Failure error={error} />
                  </td>
                </tr>
              )}
            </>
          ))}
        </tbody>
      </table>
      {older}
      {tallied > 0 && <Empty>{counted(tallied, 'stream')} over the recorded rate: only counted.</Empty>}
    </div>
  );
}

/** Several streams that share a row are shown by their mean. */
function Progress({ chunks, durationMs, count = 1 }: { chunks: number; durationMs: number; count?: number }) {
  const title = count > 1 ? `The mean of ${counted(count, 'stream')}` : undefined;
  const cells = [
    whole(chunks / count),
    duration(durationMs / count),
    durationMs > 0 && rate((chunks * 1000) / durationMs),
  ];
  return (
    <>
      {cells.map((cell) => (
        <td class="number" title={title}>
          {cell}
        </td>
      ))}
    </>
  );
}

const rate = (perSecond: number) => (perSecond < 10 ? perSecond.toFixed(1) : whole(perSecond));

function Model({ name, scope }: { name: string | undefined; scope: string | undefined }) {
  return (
    <td class="text">
      {name}
      <div class="faint clipped" title={scope}>
        {scope}
      </div>
    </td>
  );
}
