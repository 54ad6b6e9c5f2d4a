import { useEffect, useMemo } from 'preact/hooks';
import type { View } from '../view.js';
import { Roving } from './roving.js';

/** The steps of a failed model test. Its trace opens at the one that broke the promise. */
export function ModelSteps({ view: { recording, cursor, travel } }: { view: View }) {
  const marks = useMemo(
    () => recording.frames.flatMap(({ record }) => (record.type === 'mark' ? [record] : [])),
    [recording.frames],
  );
  const failed = marks.find(({ problems }) => problems);
  useEffect(() => failed && travel(failed), [failed]);
  if (!failed) return null;

  const current = marks.find(({ at, seq }) => at > cursor.at || (at === cursor.at && seq >= cursor.seq));
  return (
    <section class="banner bad model-steps" aria-label="Model test">
      <p class="text">
        <b>The check failed after “{failed.text}”.</b> {failed.problems?.join(' ')}
      </p>
      <Roving label="Steps">
        {marks.map((mark) => (
          <button aria-current={mark === current ? 'step' : undefined} onClick={() => travel(mark)}>
            {mark.text}
          </button>
        ))}
      </Roving>
    </section>
  );
}
