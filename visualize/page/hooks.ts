import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { chartColours, chartShapes } from '../charts/style.js';
import type { Connection } from './connection.js';
import type { Size } from './model/camera.js';

/** However fast records come, the page is drawn no more often than this. */
const REDRAW_MS = 200;
/** With nothing new, only the clock moves. */
const TICK_MS = 1_000;

export function useConnection(connection: Connection) {
  const read = () => ({ source: connection.source, now: connection.now() });
  const [seen, setSeen] = useState(read);
  useEffect(() => {
    let timer: number | undefined;
    connection.onChange = () => {
      timer ??= window.setTimeout(() => {
        timer = undefined;
        setSeen(read());
      }, REDRAW_MS);
    };
    const ticker = setInterval(connection.onChange, TICK_MS);
    setSeen(read());
    return () => {
      clearInterval(ticker);
      clearTimeout(timer);
    };
  }, [connection]);
  return seen;
}

export function useSize(ref: RefObject<Element | null>): Size {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [ref]);
  return size;
}

/** Follows the system, until the person chooses. */
export function useTheme() {
  const [system] = useState(() => matchMedia('(prefers-color-scheme: dark)'));
  const [isDark, setDark] = useState(system.matches);
  useLayoutEffect(() => {
    system.onchange = () => setDark(system.matches);
    const theme = isDark ? 'dark' : 'light';
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`:root { color-scheme: ${theme} }\n${chartShapes}\n${chartColours(theme)}`);
    document.adoptedStyleSheets = [sheet];
  }, [system, isDark]);
  return { isDark, toggle: () => setDark(!isDark) };
}
