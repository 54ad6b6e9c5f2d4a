const stateTones = { ready: 'good', degraded: 'warn' };
/** A line of a stack trace that is in Node or the SDK, and so no help to an extension's author. */
const foreignFrame = /^\s+at .*(node:|\/sdk\.js)/;

/** Prints the state changes among the host's events, until the demo is told to end. */
export function narrateStates({ host, terminal, signal }) {
  return host.events$.subscribe((event) => {
    if (signal.aborted) return;
    if (event.type === 'sidecar.state' && event.state !== 'loaded') {
      const { key, state, phase, pid } = event;
      const detail = state === 'ready' ? ` (pid ${pid})` : phase === state ? '' : ` (${phase})`;
      terminal.row(key, state + detail, stateTones[state] ?? 'dim');
    } else if (event.type === 'reload.state' && event.state !== 'idle') {
      terminal.row('host', event.state, event.state === 'rollingBack' ? 'warn' : 'dim');
    } else if (event.type === 'generation.active') {
      terminal.row(`generation ${event.generation}`, `active: ${event.sidecars.join(', ')}`, 'good');
    } else if (event.type === 'generation.drained') {
      terminal.row(`generation ${event.generation}`, 'drained', 'dim');
    } else if (event.type === 'log' && !foreignFrame.test(event.message)) {
      terminal.row(`${event.extension} ${event.source}`, event.message, 'dim');
    } else if (event.type === 'warning') {
      terminal.error(event.error);
    }
  });
}

export function showReport({ status, generation, started, failed }, terminal) {
  const summaries = {
    committed: `committed: generation ${generation} has a new ${started.join(', ') || 'list of extensions'}`,
    unchanged: `unchanged: generation ${generation} serves on`,
    'rolled-back': `rolled back: generation ${generation} serves on`,
  };
  terminal.row('reload', summaries[status], status === 'rolled-back' ? 'warn' : 'good');
  for (const { error } of failed) terminal.error(error);
}

/** What a hook point's chain made of its payload. A point that is only observed has no result. */
export function describeHook(result) {
  if (!result) return 'announced';
  const { outcome, by, reason, skipped } = result;
  const verdict = `${outcome}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
  return [verdict, ...skipped.map(({ extension, code }) => `${extension} skipped (${code})`)].join(', ');
}
