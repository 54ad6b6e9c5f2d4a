import { createContext } from 'preact';
import { useContext, useState } from 'preact/hooks';

/** What a person has typed or chosen in the panels of one source. */
export const Kept = createContext(new Map<string, unknown>());

/** State that outlasts its component, so that a change of tab, filter or moment loses none. `undefined` forgets it. */
export function useKept<Value>(key: string): [Value | undefined, (value: Value | undefined) => void] {
  const kept = useContext(Kept);
  const [, redraw] = useState({});
  function keep(value: Value | undefined) {
    if (value === undefined) kept.delete(key);
    else kept.set(key, value);
    redraw({});
  }
  return [kept.get(key) as Value | undefined, keep];
}
