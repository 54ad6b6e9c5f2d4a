import { useMemo } from 'preact/hooks';
import { useKept } from '../kept.js';
import { exactClock, whole, widthOf } from '../model/format.js';
import type { HostRecord } from '../model/recording.js';
import { talliedUntil } from '../model/traffic.js';
import { Empty, toneOf, useNewest, type PanelProps } from './parts.js';

type Entry = HostRecord<'log' | 'warning'>['event'];

const authorOf = (entry: Entry) => entry.extension ?? 'the host';
const levelOf = (entry: Entry) => (entry.type === 'warning' ? 'warn' : entry.level);

export function Logs({ moment, matches }: PanelProps) {
  const [author = '', setAuthor] = useKept<string>('logs.author');
  const [onlyProblems = false, setOnlyProblems] = useKept<boolean>('logs.problems');
  const authors = useMemo(() => new Set(moment.logs.map(({ event }) => authorOf(event))), [moment.logs]);
  const { shown, older } = useNewest(
    moment.logs,
    ({ event }) =>
      (!author || authorOf(event) === author) &&
      (matches(authorOf(event)) || matches((event.type === 'warning' ? event.error : event).message)) &&
      (!onlyProblems || ['warn', 'error'].includes(levelOf(event))),
  );
  const tallied = talliedUntil(moment.traffic, moment.at, 'log');
  return (
    <>
      <div class="tools">
        <select
          aria-label="Extension"
          value={author}
          onChange={(event) => setAuthor(event.currentTarget.value)}
        >
          <option value="">All extensions</option>
          {[...new Set([...authors, author])].sort().map(
            (name) =>
              name && (
                <option key={name} value={name}>
                  {name}
                </option>
              ),
          )}
        </select>
        <label>
          <input type="checkbox" checked={onlyProblems} onChange={() => setOnlyProblems(!onlyProblems)} />{' '}
          Only warnings and errors
        </label>
        <span class="grow" />
        <span class="faint">{tallied > 0 && `${whole(tallied)} were only counted`}</span>
      </div>
      {shown.length === 0 ? (
        <Empty>
          {moment.logs.length > 0
            ? 'No line passes the filters.'
            : 'Nothing has been logged up to this moment.'}
        </Empty>
      ) : (
        <div class="scroller from-end" tabIndex={0}>
          <ol class="logs" aria-label="Log lines" style={{ '--longest': widthOf(authors) }}>
            {shown.reverse().map(({ seq, at, event }) => (
              <Line key={seq} at={at} entry={event} />
            ))}
          </ol>
          {older}
        </div>
      )}
    </>
  );
}

function Line({ at, entry }: { at: number; entry: Entry }) {
  const { message, hint } = entry.type === 'warning' ? entry.error : entry;
  const isOutput = entry.type === 'log' && entry.source !== 'log';
  return (
    <li class={isOutput ? 'quiet' : toneOf(levelOf(entry))}>
      <time class="faint">{exactClock(at)}</time>
      <span class="text author">{authorOf(entry)}</span>
      <span class="level clipped">{isOutput ? entry.source : levelOf(entry)}</span>
      <span class="text message">
        {message}
        {entry.type === 'log' && entry.fields && <span class="faint"> {JSON.stringify(entry.fields)}</span>}
        {hint && <span class="faint">{`\n${hint}`}</span>}
      </span>
    </li>
  );
}
