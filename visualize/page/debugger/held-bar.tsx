import { useContext, useEffect } from 'preact/hooks';
import { describeBreak } from '../../debugger/types.js';
import type { Request } from '../connection.js';
import { counted } from '../model/format.js';
import type { Choice } from '../model/machines.js';
import { Icon } from '../views/parts.js';
import { DebuggingContext, type Debugging } from './debugging.js';

interface HeldBarProps {
  readonly now: number;
  readonly choose: (choice: Choice) => void;
}

/** It stays for as long as anything is set, so that a step moves neither the page nor the focus. */
export function HeldBar({ now, choose }: HeldBarProps) {
  const debugging = useContext(DebuggingContext);
  const held = debugging?.shown;
  const step: Request | undefined = held && { type: 'break.step', held: held.id };
  const resume: Request | undefined = held || debugging?.stepping[0] ? { type: 'break.continue' } : undefined;
  const run = (request: Request | undefined) => request && void debugging?.ask(request);

  useEffect(() => {
    if (held?.type === 'machine') choose({ name: held.machine });
  }, [held?.id]);
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const request = { F8: resume, F10: step }[event.key];
      if (!request) return;
      event.preventDefault();
      if (!event.repeat) run(request);
    };
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  });

  if (!debugging || (!resume && debugging.breakpoints.length + debugging.faults.length === 0)) return null;
  const others = debugging.held.length - 1;
  return (
    <section class={held ? 'held-bar warn holding' : 'held-bar quiet'} aria-label="Debugger">
      <p class="clipped grow" aria-live="assertive">
        <b>
          <Icon name={held ? 'pause' : 'play'} /> {held ? 'Held' : 'Running'}
        </b>
        <span class="text">{held ? describeBreak(held) : describeRunning(debugging)}</span>
        {others > 0 && <span class="faint"> and {others} more</span>}
      </p>
      {held && (
        <span class="faint aside">
          for {Math.max(0, Math.floor((now - held.since) / 1000))} s · timeouts are suspended
        </span>
      )}
      <button aria-disabled={!step} aria-keyshortcuts="F10" title="F10" onClick={() => run(step)}>
        <Icon name="next" /> Step
      </button>
      <button
        class={held ? 'primary' : undefined}
        aria-disabled={!resume}
        aria-keyshortcuts="F8"
        title="F8"
        onClick={() => run(resume)}
      >
        <Icon name="play" /> Continue
      </button>
      <button
        title="Removes every breakpoint, continues, and lifts the faults"
        onClick={() => run({ type: 'debugger.reset' })}
      >
        Release all
      </button>
    </section>
  );
}

function describeRunning({ stepping, breakpoints, faults }: Debugging): string {
  if (stepping.length > 0) return `${stepping.join(', ')} will be held at the next event`;
  const counts = [
    breakpoints.length > 0 && counted(breakpoints.length, 'breakpoint'),
    faults.length > 0 && counted(faults.length, 'injected fault'),
  ];
  return `with ${counts.filter(Boolean).join(' and ')}`;
}
