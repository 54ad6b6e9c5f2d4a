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
            {['Generation', 'Chunks', 'Took', 'Chunks/s'].map((title) => (
              <th class="number">{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {open.map(({ name, generation, count, scope }) => (
            <tr>
              <td class="faint">{count} open</td>
              <Model name={name} scope={scope} />
              <td>
                <Badge word="streaming" />
              </td>
              <td class="number">{generation}</td>
              <td colSpan={3} />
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
                <td class="number">{whole(chunks)}</td>
                <td class="number">{duration(durationMs)}</td>
                <td class="number">{durationMs > 0 && whole((chunks * 1000) / durationMs)}</td>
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

function Model({ name, scope }: { name: string | undefined; scope: string | undefined }) {
  return (
    <td class="clipped" title={name}>
      {name} <span class="faint">{scope}</span>
    </td>
  );
}
