import { useContext } from 'preact/hooks';
import { Empty, type PanelProps } from '../views/parts.js';
import { BreakpointList } from './breakpoint-list.js';
import { DebuggingContext } from './debugging.js';
import { FaultList } from './fault-list.js';
import { HeldView } from './held-view.js';

/** It shows the host as it is now, whichever moment the timeline is at. */
export function Debugger({ moment }: PanelProps) {
  const debugging = useContext(DebuggingContext);
  if (!debugging)
    return <Empty>Breakpoints and faults need a running host, inspected without readOnly.</Empty>;
  const { shown } = debugging;
  return (
    <div class={shown ? 'debugger holding' : 'debugger'}>
      {shown && <HeldView debugging={debugging} held={shown} />}
      <div class="lists">
        <BreakpointList debugging={debugging} state={moment.state} />
        <FaultList debugging={debugging} state={moment.state} />
      </div>
    </div>
  );
}
