import { useContext } from 'preact/hooks';
import type { Place } from '../../debugger/types.js';
import { breakpointsAt, DebuggingContext, describePlace, toggle } from './debugging.js';

/** The dot beside a hook point or a tool, which sets a breakpoint there. */
export function BreakToggle({ place, extension }: { place: Place; extension?: string }) {
  const debugging = useContext(DebuggingContext);
  if (!debugging) return null;
  const label = `Break at ${describePlace(place)}${extension === undefined ? '' : ` for ${extension}`}`;
  return (
    <button
      class="break-toggle"
      aria-label={label}
      title={label}
      aria-pressed={breakpointsAt(debugging, place, extension).length > 0}
      onClick={() => toggle(debugging, place, extension)}
    />
  );
}
