import { useContext, useEffect, useState } from 'preact/hooks';
import { DebuggingContext } from '../debugger/debugging.js';
import { Debugger } from '../debugger/panel.js';
import { Contributions } from './contributions.js';
import { Generations } from './generations.js';
import { Calls } from './calls.js';
import { Logs } from './logs.js';
import { Contained, IconButton, type PanelProps } from './parts.js';
import { Streams } from './streams.js';
import { Surfaces } from './surfaces.js';

const panels = Object.entries({ Generations, Contributions, Calls, Streams, Logs, Surfaces, Debugger });

interface PanelsProps extends PanelProps {
  /** The panel has the room of the chart and the timeline too. */
  readonly isExpanded: boolean;
  readonly expand: (isExpanded: boolean) => void;
}

export function Panels({ isExpanded, expand, ...props }: PanelsProps) {
  const [current, setCurrent] = useState(0);
  const [name, Panel] = panels[current]!;
  // Once for a break, and not for the steps after it: another panel may be what one steps to see.
  const { shown } = useContext(DebuggingContext) ?? {};
  const isBreak = !!shown && !shown.isStep;
  useEffect(() => {
    if (isBreak) setCurrent(panels.findIndex(([, it]) => it === Debugger));
  }, [isBreak]);

  function onKeyDown(event: KeyboardEvent) {
    const wanted = { ArrowRight: current + 1, ArrowLeft: current - 1, Home: 0, End: -1 }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    const index = (wanted + panels.length) % panels.length;
    setCurrent(index);
    document.getElementById(`tab-${index}`)?.focus();
  }

  return (
    <section class={isExpanded ? 'pane panels expanded' : 'pane panels'}>
      <IconButton
        icon={isExpanded ? 'shrink' : 'expand'}
        label={isExpanded ? 'Show the chart and the timeline' : 'Expand the panel'}
        onClick={() => expand(!isExpanded)}
      />
      <div class="bar tabs" role="tablist" aria-label="Panels" onKeyDown={onKeyDown}>
        {panels.map(([label], index) => (
          <button
            id={`tab-${index}`}
            role="tab"
            aria-selected={index === current}
            tabIndex={index === current ? 0 : -1}
            onClick={() => setCurrent(index)}
          >
            {label}
          </button>
        ))}
      </div>
      <div class="panel" role="tabpanel" aria-labelledby={`tab-${current}`}>
        <Contained key={name}>
          <Panel {...props} />
        </Contained>
      </div>
    </section>
  );
}
