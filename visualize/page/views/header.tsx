import { useRef, useState } from 'preact/hooks';
import type { Source } from '../connection.js';
import { useTheme } from '../hooks.js';
import { clock } from '../model/format.js';
import { saveTrace } from '../trace-files.js';
import { Badge, Icon, IconButton, type PanelProps, type Tone } from './parts.js';

const statuses: Record<Source['status'], [string, Tone]> = {
  connecting: ['connecting', 'quiet'],
  live: ['connected', 'good'],
  lost: ['reconnecting', 'bad'],
  'host-stopped': ['host stopped', 'quiet'],
  detached: ['inspector closed', 'quiet'],
  trace: ['trace', 'busy'],
};

interface HeaderProps {
  readonly source: Source;
  readonly filter: string;
  readonly ask: PanelProps['ask'];
  readonly onFilter: (filter: string) => void;
  readonly onOpen: (file: File) => void;
  /** Leaves a file that was opened in the page. */
  readonly onClose: (() => void) | undefined;
}

export function Header({ source, filter, ask, onFilter, onOpen, onClose }: HeaderProps) {
  const theme = useTheme();
  const picker = useRef<HTMLInputElement>(null);
  const [isReloading, setReloading] = useState(false);
  const [word, tone] = statuses[source.status];

  function reload() {
    if (!ask || isReloading) return;
    setReloading(true);
    void ask({ type: 'reload' }).then(() => setReloading(false));
  }

  return (
    <header class="top">
      <img src="icon.svg" alt="" width={22} height={22} />
      <h1>
        Pillion <span class="faint">inspector</span>
      </h1>
      <Badge word={word} tone={tone} />
      {source.readOnly && source.status === 'live' && <Badge word="read-only" />}
      <span class="faint clipped grow">{source.file}</span>
      <input
        type="search"
        aria-label="Filter extensions"
        placeholder="Filter extensions"
        value={filter}
        onInput={(event) => onFilter(event.currentTarget.value)}
      />
      <input
        ref={picker}
        type="file"
        hidden
        onChange={({ currentTarget: input }) => {
          if (input.files?.[0]) onOpen(input.files[0]);
          input.value = '';
        }}
      />
      <button onClick={() => picker.current?.click()}>Open trace</button>
      {onClose ? (
        <button onClick={onClose}>Close trace</button>
      ) : (
        <button disabled={!source.header} onClick={() => saveTrace(source)}>
          Save trace
        </button>
      )}
      {!source.readOnly && (
        <button class="primary" disabled={!ask} aria-busy={isReloading} onClick={reload}>
          <Icon name="restart" /> Reload
        </button>
      )}
      <IconButton icon="theme" label={theme.isDark ? 'Light theme' : 'Dark theme'} onClick={theme.toggle} />
    </header>
  );
}

export function Banner({ source }: { source: Source }) {
  const text = bannerText(source);
  return (
    <div role="alert">
      {text && <p class={`banner ${source.status === 'lost' ? 'bad' : 'warn'}`}>{text}</p>}
    </div>
  );
}

function bannerText({ status, header, recording, problems }: Source): string {
  const kept = `What was recorded until ${clock(recording.lastAt)} is still here, and can be saved.`;
  switch (status) {
    case 'lost':
      return `The host has gone, or cannot be reached. The page keeps trying, but a host that starts again has a new URL. ${header ? kept : ''}`;
    case 'host-stopped':
      return `The host has stopped. ${kept}`;
    case 'detached':
      return `The host has closed its inspector. ${kept}`;
    default:
      return problems.join(' ');
  }
}
