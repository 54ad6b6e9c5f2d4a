import type { Source } from '../connection.js';
import { chosenMachine, machinesOf } from '../model/machines.js';
import { momentOf } from '../model/moment.js';
import type { View } from '../view.js';
import { Cause } from './cause.js';
import { ChartPane } from './chart-pane.js';
import { Panels } from './panels.js';
import { Contained, type PanelProps } from './parts.js';
import { TimelinePane } from './timeline.js';

interface WorkspaceProps {
  readonly source: Source;
  readonly view: View;
  readonly filter: string;
  readonly ask: PanelProps['ask'];
  readonly saveTest: PanelProps['saveTest'];
}

export function Workspace({ source, view, filter, saveTest, ask }: WorkspaceProps) {
  const { recording, now, cursor, isPaused, choice, explained, choose, travel, explain } = view;
  const moment = momentOf(recording, cursor);
  const machines = machinesOf(moment.state);
  const machine = chosenMachine(machines, choice);

  const wanted = filter.trim().toLowerCase();
  const panel: PanelProps = {
    moment,
    matches: (text) => !wanted || text.toLowerCase().includes(wanted),
    readOnly: source.readOnly,
    capturesPayloads: source.header?.payloads === true,
    ask: isPaused ? undefined : ask,
    charted: machine?.name,
    choose,
    explain,
    saveTest,
  };
  return (
    <main class={isPaused ? 'paused' : undefined}>
      <Contained>
        <ChartPane
          recording={recording}
          moment={moment}
          machines={machines}
          machine={machine}
          choose={choose}
        >
          {explained && <Cause of={explained} onClose={() => explain(undefined)} />}
        </ChartPane>
      </Contained>
      <Panels {...panel} isExpanded={view.isExpanded} expand={view.expand} />
      <Contained>
        <TimelinePane
          {...panel}
          recording={recording}
          now={now}
          cursor={cursor}
          isPaused={isPaused}
          isLive={source.status === 'live'}
          travel={travel}
        />
      </Contained>
    </main>
  );
}
