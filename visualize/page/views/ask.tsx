import { createContext, type ComponentChildren } from 'preact';
import { useContext } from 'preact/hooks';
import type { Request } from '../connection.js';
import type { PanelProps } from './parts.js';

/** The requests that the host has not answered yet, each by `keyOf`. */
export const Unanswered = createContext<ReadonlySet<string>>(new Set());

/** A form is the same request whatever is typed into it. */
export const keyOf = (request: Request) => JSON.stringify({ ...request, values: undefined });

/** For a button that acts on the host: a double click and a held key count once, however soon the answer comes. */
export function useOnce(request: Request) {
  return {
    'aria-busy': useContext(Unanswered).has(keyOf(request)),
    onKeyDown: (event: KeyboardEvent) => event.repeat && event.key === 'Enter' && event.preventDefault(),
    onClick: (event: MouseEvent) => event.detail > 1 && event.preventDefault(),
  };
}

interface AskButtonProps extends Pick<PanelProps, 'ask'> {
  readonly request: Request;
  readonly class?: string;
  /** For a button that shows only an icon. */
  readonly label?: string;
  readonly children: ComponentChildren;
}

export function AskButton({ ask, request, class: className, label, children }: AskButtonProps) {
  const once = useOnce(request);
  return (
    <button
      {...once}
      class={className}
      aria-label={label}
      title={label}
      disabled={!ask}
      onClick={(event) => {
        once.onClick(event);
        if (!event.defaultPrevented) void ask?.(request);
      }}
    >
      {children}
    </button>
  );
}
