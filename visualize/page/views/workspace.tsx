import { useState } from 'preact/hooks';
import type { Source } from '../connection.js';
import { chosenMachine, machinesOf, type Choice } from '../model/machines.js';
import { cursorAt, endOfStep, momentOf, type Cursor } from '../model/moment.js';
import type { Recording } from '../model/recording.js';
import type { Mark, Span } from '../model/timeline.js';
import { Cause } from './cause.js';
import { ChartPane } from './chart-pane.js';
import { Panels } from './panels.js';
import { Contained, type PanelProps } from './parts.js';
import { TimelinePane } from './timeline.js';

interface WorkspaceProps {
  readonly source: Source;
  readonly now: number;
  readonly filter: string;
  readonly ask: PanelProps['ask'];
}

/** A pause keeps the recording as it was, so that new records cannot evict what is being looked at. */
interface Pause {
  readonly recording: Recording;
  readonly now: number;
  readonly cursor: Cursor;
}

export function Workspace({ source, now: present, filter, ask }: WorkspaceProps) {
  const [pause, setPause] = useState<Pause>();
  const [choice, choose] = useState<Choice>({ name: 'reload' });
  const [explained, setExplained] = useState<Mark | Span>();

  // A file's records may still be arriving, and none of them is ever evicted.
  const kept = source.status === 'trace' ? undefined : pause;
  const { recording, now } = kept ?? { recording: source.recording, now: present };
  const cursor = pause?.cursor ?? cursorAt(now);
  const moment = momentOf(recording, cursor);
  const machines = machinesOf(moment.state);
  const machine = chosenMachine(machines, choice);

  function travel(to: Cursor | undefined) {
    setPause(to && { recording, now, cursor: { at: to.at, seq: to.seq } });
    setExplained(undefined);
  }

  function explain(reason: Mark | Span) {
    const name = 'sidecar' in reason ? reason.sidecar.key : 'reload';
    travel(endOfStep(recording, reason, name));
    choose({ name });
    setExplained(reason);
  }

  const wanted = filter.trim().toLowerCase();
  const panel: PanelProps = {
    moment,
    matches: (name) => name.toLowerCase().includes(wanted),
    readOnly: source.readOnly,
    capturesPayloads: source.header?.payloads === true,
    ask: pause ? undefined : ask,
    charted: machine?.name,
    choose,
  };
  return (
    <main class={pause ? 'paused' : undefined}>
      <Contained>
        <ChartPane
          recording={recording}
          moment={moment}
          machines={machines}
          machine={machine}
          choose={choose}
        >
          {explained && <Cause of={explained} onClose={() => setExplained(undefined)} />}
        </ChartPane>
      </Contained>
      <Panels {...panel} />
      <Contained>
        <TimelinePane
          {...panel}
          recording={recording}
          now={now}
          cursor={cursor}
          isPaused={!!pause}
          isLive={source.status === 'live'}
          travel={travel}
          explain={explain}
        />
      </Contained>
    </main>
  );
}
