import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Surface } from '../../../src/contract/ui-events.js';
import type { UiState } from '../../../src/features/ui/store/state.js';
import { uiByScope } from '../model/surfaces.js';
import { AskButton } from './ask.js';
import { Form } from './form.js';
import { Empty, toneOf, type PanelProps } from './parts.js';

export function Surfaces(props: PanelProps) {
  const { ui } = props.moment;
  const scopes = useMemo(() => uiByScope(ui), [ui.at(-1)]);
  if (scopes.length === 0) return <Empty>No extension shows anything at this moment.</Empty>;
  return (
    <div class="scroller surfaces" tabIndex={0}>
      {scopes.map(({ scope, state }) => (
        <section key={JSON.stringify([scope])}>
          <h2 class="text">{scope === undefined ? 'Every scope' : `Scope ${scope}`}</h2>
          <Scope {...props} state={state} />
        </section>
      ))}
    </div>
  );
}

function Scope({ state, matches, ask }: PanelProps & { state: UiState }) {
  const passing = <Item extends { extension: string }>(items: readonly Item[]) =>
    items.filter(({ extension }) => matches(extension));
  const forms = [...state.coveredForms, ...(state.form ? [state.form] : [])];
  return (
    <div class="tiles">
      {passing(forms).map((form) => (
        <Tile key={form.key} of={form} kind="form" title={form.payload.title}>
          <p class="text">{form.payload.message}</p>
          <Form form={form} ask={ask} />
        </Tile>
      ))}
      {passing(state.cards).map((card) => (
        <Card key={card.key} card={card} ask={ask} />
      ))}
      {passing(state.questions).map((question) => (
        <Tile key={question.id} of={question} kind="question" title={question.title}>
          <p class="text">{question.message ?? question.fields.map((it) => it.label ?? it.key).join('\n')}</p>
          <p class="faint">It waits for an answer in the host’s own front end.</p>
        </Tile>
      ))}
      {passing(Object.values(state.statuses)).map(({ payload, ...status }) => (
        <Tile key={status.key} of={status} kind="status" title={payload.label} severity={payload.severity}>
          <p class="text">{payload.detail}</p>
          <Progress value={payload.progress} />
        </Tile>
      ))}
      {passing(state.notifications)
        .reverse()
        .map(({ payload, ...note }) => (
          <Tile of={note} kind="notification" title={payload.title} severity={payload.severity}>
            <p class="text">{payload.body}</p>
          </Tile>
        ))}
    </div>
  );
}

function Card({ card, ask }: { card: Surface<'card'>; ask: PanelProps['ask'] }) {
  const { extension, scope } = card;
  const { title, text, markdown, fields, progress, actions } = card.payload;
  return (
    <Tile of={card} kind="card" title={title}>
      <p class="text">{text}</p>
      {/* Markdown is shown as its source: rendered, it could carry links and images. */}
      <pre class="text">{markdown}</pre>
      <dl>
        {fields?.map(({ key, value }) => (
          <>
            <dt class="text">{key}</dt>
            <dd class="text">{value}</dd>
          </>
        ))}
      </dl>
      <Progress value={progress} />
      <div class="actions">
        {actions?.map(({ actionId: action, label }) => (
          <AskButton ask={ask} request={{ type: 'ui.action', extension, scope, action }}>
            <span class="clipped">{label}</span>
          </AskButton>
        ))}
      </div>
    </Tile>
  );
}

interface TileProps {
  readonly of: { readonly extension: string; readonly surfaceId: string };
  readonly kind: string;
  readonly title: string | undefined;
  readonly severity?: string | undefined;
  readonly children: ComponentChildren;
}

function Tile({ of: { extension, surfaceId }, kind, title, severity, children }: TileProps) {
  return (
    <article
      class={severity ? `tile marked ${toneOf(severity)}` : 'tile'}
      aria-label={`${extension}:${surfaceId}`}
    >
      <p class="origin text">
        {extension} · {kind}
        {severity && ` · ${severity}`}
      </p>
      {title && <h3 class="text">{title}</h3>}
      {children}
    </article>
  );
}

const Progress = ({ value }: { value: number | undefined }) =>
  value === undefined ? null : <progress aria-label="Progress" value={value} />;
