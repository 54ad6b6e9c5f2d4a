import { useEffect, useState } from 'preact/hooks';
import type { ReloadReport } from '../../../src/contract/reload-report.js';
import type { Connection, Request, Result, Source } from '../connection.js';
import { DebuggingContext, useDebugging } from '../debugger/debugging.js';
import { HeldBar } from '../debugger/held-bar.js';
import { useConnection } from '../hooks.js';
import { Kept } from '../kept.js';
import { markOf } from '../model/timeline.js';
import { openTrace, saveTest } from '../trace-files.js';
import { useView } from '../view.js';
import { keyOf, Unanswered } from './ask.js';
import { Banner, Header } from './header.js';
import { ModelSteps } from './model-steps.js';
import { describeResult, NoticeLine, type Notice } from './notice.js';
import { Workspace } from './workspace.js';

interface Opened {
  readonly source: Source;
  readonly serial: number;
  readonly kept: Map<string, unknown>;
}

export function App({ connection }: { connection: Connection }) {
  const live = useConnection(connection);
  const [liveKept] = useState(() => new Map<string, unknown>());
  const [opened, setOpened] = useState<Opened>();
  const [filter, setFilter] = useState('');
  const [notice, setNotice] = useState<Notice>();
  const [asked] = useState(() => new Map<string, Promise<Result>>());
  const [unanswered, setUnanswered] = useState<ReadonlySet<string>>(new Set());
  const source = opened?.source ?? live.source;
  const view = useView(source, opened ? source.recording.lastAt : live.now);

  function show(trace: Source | undefined) {
    setOpened((before) => trace && { source: trace, serial: (before?.serial ?? 0) + 1, kept: new Map() });
    setNotice(undefined);
    view.travel(undefined);
  }

  async function open(file: File) {
    try {
      show(await openTrace(file));
    } catch (error) {
      setNotice({ tone: 'bad', text: `${file.name} cannot be opened. ${(error as Error).message}` });
    }
  }

  /** What is asked again before its answer has come is not sent again. */
  function ask(request: Request): Promise<Result> {
    const key = keyOf(request);
    if (!asked.has(key)) asked.set(key, send(request, key));
    setUnanswered(new Set(asked.keys()));
    return asked.get(key)!;
  }

  async function send(request: Request, key: string) {
    view.travel(undefined);
    setNotice(undefined);
    const result = await connection.send(request);
    asked.delete(key);
    setUnanswered(new Set(asked.keys()));
    // The bar says what a debugger's command has done, and must not wipe out the news of a reload that it ends.
    const news = describeResult(request, result);
    if (news) setNotice(news);
    return result;
  }

  const explain = (report: ReloadReport) =>
    view.explain(markOf(view.recording.frames, report) ?? report.failed[0]);

  useEffect(() => {
    document.ondragover = (event) => event.preventDefault();
    document.ondrop = (event) => {
      const file = event.dataTransfer?.files[0];
      if (!file) return;
      event.preventDefault();
      void open(file);
    };
  }, []);

  const mayAsk = source.status === 'live' && !source.readOnly;
  const debugging = useDebugging(mayAsk ? source.debug : undefined, ask);
  return (
    <Unanswered value={unanswered}>
      <Header
        source={source}
        filter={filter}
        onFilter={setFilter}
        ask={mayAsk ? ask : undefined}
        onOpen={(file) => void open(file)}
        onClose={opened && (() => show(undefined))}
      >
        <NoticeLine notice={notice} onExplain={explain} onClose={() => setNotice(undefined)} />
      </Header>
      <Banner source={source} />
      <ModelSteps view={view} />
      <DebuggingContext value={debugging}>
        <HeldBar now={live.now} choose={view.choose} />
        <Kept value={opened?.kept ?? liveKept}>
          <Workspace
            key={opened?.serial ?? 0}
            source={source}
            view={view}
            filter={filter}
            saveTest={(stretch) => setNotice(saveTest(view.recording, stretch))}
            ask={mayAsk ? ask : undefined}
          />
        </Kept>
      </DebuggingContext>
    </Unanswered>
  );
}
