import type { ComponentChildren } from 'preact';
import { useErrorBoundary, useState } from 'preact/hooks';
import type { TestFileOptions } from '../../repro/test-file.js';
import type { Request, Result } from '../connection.js';
import { aroundCarets } from '../model/format.js';
import type { Choice } from '../model/machines.js';
import type { Moment } from '../model/moment.js';
import type { Explained } from '../view.js';

/** What every panel is given. */
export interface PanelProps {
  readonly moment: Moment;
  /** Whether a name or a text has what is searched for. */
  readonly matches: (text: string) => boolean;
  readonly readOnly: boolean;
  readonly capturesPayloads: boolean;
  /** Missing when nothing can be asked of the host: it is gone, or the page shows the past. */
  readonly ask: ((request: Request) => Promise<Result>) | undefined;
  /** The name of the machine whose chart is shown. */
  readonly charted: string | undefined;
  readonly choose: (choice: Choice) => void;
  readonly explain: (reason: Explained) => void;
  readonly saveTest: (stretch: TestFileOptions) => void;
}

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'leaving' | 'quiet';

const wordsByTone: Record<Exclude<Tone, 'quiet'>, readonly string[]> = {
  good: ['ready', 'allow', 'completed', 'committed', 'live'],
  busy: ['initializing', 'waking', 'replace', 'changed', 'streaming', 'info', 'trace'],
  warn: [
    'unhealthy',
    'stalled',
    'restarting',
    'outdated',
    'resting',
    'block',
    'blocked',
    'deny',
    'skipped',
    'warn',
  ],
  bad: ['failed', 'error', 'rolled-back'],
  leaving: ['draining', 'superseded'],
};
const tones = new Map(
  Object.entries(wordsByTone).flatMap(([tone, words]) => words.map((word) => [word, tone as Tone])),
);

/** The colour of a phase, an outcome, a decision or a level. */
export const toneOf = (word: string): Tone => tones.get(word) ?? 'quiet';

export function Badge({ word, tone = toneOf(word) }: { word: string; tone?: Tone }) {
  return <span class={`badge ${tone}`}>{word}</span>;
}

/** Shows a sidecar's chart. A long name wraps, since any part of it may be what tells it from the next. */
export function SidecarName({
  name,
  charted,
  choose,
}: { name: string } & Pick<PanelProps, 'charted' | 'choose'>) {
  const [extension, serial] = name.split(/(?=@\d+$)/);
  return (
    <button class="name" aria-pressed={name === charted} onClick={() => choose({ name })}>
      {extension}
      <span class="faint">{serial}</span>
    </button>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

export function Failure({ error }: { error: { code?: string; message: string; hint: string } }) {
  // What follows the first line is a program's output, which may be long and may draw with its columns.
  const [summary, ...output] = error.message.split('\n');
  return (
    <div class="failure">
      <p class="text">
        {error.code && <code>{error.code}</code>} {summary}
      </p>
      <p class="text faint">{error.hint}</p>
      {output.length > 0 && <pre class="text">{aroundCarets(output).join('\n')}</pre>}
    </div>
  );
}

/** A trace file can hold anything. What cannot be drawn takes only its own part of the page with it. */
export function Contained({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary() as [unknown, () => void];
  if (error === undefined) return <>{children}</>;
  return (
    <Empty>
      This part of the recording is damaged, and cannot be shown. <button onClick={retry}>Try again</button>
    </Empty>
  );
}

const PAGE = 60;

/** The newest items that pass, newest first, and a button for more. A long list is never drawn whole. */
export function useNewest<Item>(items: readonly Item[], passes: (item: Item) => boolean) {
  const [limit, setLimit] = useState(PAGE);
  const shown: Item[] = [];
  let index = items.length;
  while (index > 0 && shown.length < limit) if (passes(items[--index]!)) shown.push(items[index]!);
  const older = index > 0 && (
    <button class="older" onClick={() => setLimit(limit + PAGE)}>
      Show older
    </button>
  );
  return { shown, older };
}

const icons = {
  play: 'M5 3l8 5-8 5z',
  pause: 'M5.5 3v10M10.5 3v10',
  previous: 'M4 3v10M12 3L6.5 8l5.5 5z',
  next: 'M12 3v10M4 3l5.5 5L4 13z',
  restart: 'M13 8a5 5 0 1 1-1.6-3.7M12 1.5v3.2H8.8',
  plus: 'M3 8h10M8 3v10',
  minus: 'M3 8h10',
  expand: 'M9.5 3H13v3.5M13 3L9 7M6.5 13H3V9.5M3 13l4-4',
  shrink: 'M9 3.5V7h3.5M9 7l4-4M7 12.5V9H3.5M7 9l-4 4',
  close: 'M4 4l8 8M12 4l-8 8',
  theme: 'M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11v11M10 3.5v9M12 5v6',
};

export function Icon({ name }: { name: keyof typeof icons }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={icons[name]} />
    </svg>
  );
}

interface IconButtonProps {
  readonly icon: keyof typeof icons;
  readonly label: string;
  readonly disabled?: boolean;
  readonly onClick: () => void;
}

export function IconButton({ icon, label, disabled, onClick }: IconButtonProps) {
  return (
    <button class="icon-button" aria-label={label} title={label} disabled={disabled} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
