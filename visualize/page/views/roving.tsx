import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

interface RovingProps {
  readonly label: string;
  readonly class?: string;
  readonly children: ComponentChildren;
}

const ROW = 'li, [role=group]';

/** However many buttons it holds, it is one stop for Tab. Left and right go by button, and up and down by row. */
export function Roving({ label, class: className, children }: RovingProps) {
  const frame = useRef<HTMLDivElement>(null);
  const stop = useRef<EventTarget | null>(null);
  const buttons = () => [...frame.current!.querySelectorAll<HTMLButtonElement>('button:enabled')];

  function settle() {
    const all = buttons();
    const current = all.find((it) => it === stop.current) ?? all[0];
    for (const button of all) {
      const wanted = button === current ? 0 : -1;
      if (button.tabIndex !== wanted) button.tabIndex = wanted;
    }
  }
  useLayoutEffect(settle);

  function onKeyDown(event: KeyboardEvent) {
    const all = buttons();
    const index = all.indexOf(event.target as HTMLButtonElement);
    if (index < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const rowOf = (button: Element) => button.closest(ROW) ?? button;
    const heads = all.filter((it, at) => at === 0 || rowOf(it) !== rowOf(all[at - 1]!));
    const row = heads.findIndex((it) => rowOf(it) === rowOf(all[index]!));
    const targets: Record<string, HTMLElement | undefined> = {
      ArrowRight: all[index + 1],
      ArrowLeft: all[index - 1],
      ArrowDown: heads[row + 1],
      ArrowUp: heads[row - 1],
      Home: all[0],
      End: heads.at(-1),
    };
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    targets[event.key]?.focus();
  }

  return (
    <div
      ref={frame}
      class={className}
      role="toolbar"
      aria-label={label}
      onKeyDown={onKeyDown}
      onFocusIn={({ target }) => {
        stop.current = target;
        settle();
      }}
    >
      {children}
    </div>
  );
}
