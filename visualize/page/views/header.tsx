import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Source } from '../connection.js';
import { useTheme } from '../hooks.js';
import { clock } from '../model/format.js';
import { saveTrace } from '../trace-files.js';
import { AskButton } from './ask.js';
import { Badge, Icon, IconButton, type PanelProps, type Tone } from './parts.js';

const statuses: Record<Source['status'], [string, Tone]> = {
  connecting: ['connecting', 'quiet'],
  live: ['connected', 'good'],
  lost: ['reconnecting', 'bad'],
  refused: ['waiting', 'warn'],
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
  /** Follows the Reload button, for the eye and for Tab. */
  readonly children: ComponentChildren;
}

export function Header({ source, filter, ask, onFilter, onOpen, onClose, children }: HeaderProps) {
  const theme = useTheme();
  const picker = useRef<HTMLInputElement>(null);
  const search = useRef<HTMLInputElement>(null);
  const [word, tone] = statuses[source.status];

  useEffect(() => {
    document.onkeydown = (event) => {
      const isTyping = (event.target as Element).matches('input, textarea, select');
      if (event.key !== '/' || isTyping || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      search.current?.focus();
    };
  }, []);

  return (
    <header class="top">
      <img src="icon.svg" alt="" width={22} height={22} />
      <h1>
        Pillion <span class="faint">inspector</span>
      </h1>
      <Badge word={word} tone={tone} />
      {source.readOnly && source.status === 'live' && <Badge word="read-only" />}
      {source.file && <span class="faint clipped file">{source.file}</span>}
      {!source.readOnly && (
        <AskButton class="primary" ask={ask} request={{ type: 'reload' }}>
          <Icon name="restart" /> Reload
        </AskButton>
      )}
      {children}
      <input
        ref={search}
        type="search"
        aria-label="Search"
        aria-keyshortcuts="/"
        placeholder="Search  ( / )"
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

function bannerText({ status, header, recording, problems, refusal }: Source): string {
  const kept = `What was recorded until ${clock(recording.lastAt)} is still here, and can be saved.`;
  switch (status) {
    case 'lost':
      return `The host has gone, or cannot be reached. The page keeps trying, but a host that starts again has a new URL. ${header ? kept : ''}`;
    case 'refused':
      return `${refusal} This page keeps trying.`;
    case 'host-stopped':
      return `The host has stopped. ${kept}`;
    case 'detached':
      return `The host has closed its inspector. ${kept}`;
    default:
      return problems.join(' ');
  }
}
