import { useEffect, useState } from 'preact/hooks';
import type { Connection, Request, Source } from '../connection.js';
import { useConnection } from '../hooks.js';
import { openTrace } from '../trace-files.js';
import { Banner, Header } from './header.js';
import { describeResult, Toast, type Notice } from './toast.js';
import { Workspace } from './workspace.js';

export function App({ connection }: { connection: Connection }) {
  const live = useConnection(connection);
  const [opened, setOpened] = useState<{ source: Source; serial: number }>();
  const [filter, setFilter] = useState('');
  const [notice, setNotice] = useState<Notice>();
  const source = opened?.source ?? live.source;

  async function open(file: File) {
    try {
      const trace = await openTrace(file);
      setOpened((before) => ({ source: trace, serial: (before?.serial ?? 0) + 1 }));
      setNotice(undefined);
    } catch (error) {
      setNotice({ tone: 'bad', text: `${file.name} cannot be opened. ${(error as Error).message}` });
    }
  }

  async function ask(request: Request) {
    const result = await connection.send(request);
    setNotice(describeResult(request, result));
    return result;
  }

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
  return (
    <>
      <Header
        source={source}
        filter={filter}
        onFilter={setFilter}
        ask={mayAsk ? ask : undefined}
        onOpen={(file) => void open(file)}
        onClose={opened && (() => setOpened(undefined))}
      />
      <Banner source={source} />
      <Workspace
        key={opened?.serial ?? 0}
        source={source}
        now={opened ? source.recording.lastAt : live.now}
        filter={filter}
        ask={mayAsk ? ask : undefined}
      />
      <Toast notice={notice} onClose={() => setNotice(undefined)} />
    </>
  );
}
