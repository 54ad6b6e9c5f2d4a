import type { ReloadReport } from '../../src/contract/reload-report.js';
import type { Setup } from '../records.js';
import type { Disturbances } from './disturbances.js';
import { entriesOf } from './host.js';
import { callOf } from './source.js';
import { firstLineOf, type Step } from './step.js';
import { eventsOf, recordsOf, reloadBeginnings, type Stretch } from './stretch.js';

/** An edit is not in a trace, so a test restarts the same extensions from the files that are there now. */
export function reloadSteps(stretch: Stretch, disturbances: Disturbances, first: Setup | undefined): Step[] {
  const states = eventsOf(stretch, 'sidecar.state');
  const beginningOf = reloadBeginnings(stretch);
  const setups = recordsOf(stretch, 'setup');
  const known = new Set(Object.values(stretch.before.sidecars).map(({ extension }) => extension));
  let listed = JSON.stringify(first?.extensions);

  return eventsOf(stretch, 'reload.finished').flatMap(({ cause, report, seq }): Step[] => {
    const began = beginningOf(seq);
    const staged = states.filter((it) => it.seq > began && it.seq < seq && it.phase === 'loaded');
    const tried = new Set([...report.started, ...staged.map(({ extension }) => extension)]);
    const force = [...tried].filter((id) => known.has(id));
    if (report.status !== 'rolled-back') {
      for (const id of report.stopped) known.delete(id);
      for (const id of tried) known.add(id);
    }
    const faults = report.failed.filter(({ error }) => !disturbances.explains(error, began, seq));
    const bug = faults[0] && firstLineOf(faults[0].error.message);
    if (cause === 'start') {
      const errors = 'host.snapshot().extensions.flatMap(({ error }) => error ?? [])';
      return bug ? [{ began: seq, code: errors, check: 'toEqual([])', bug }] : [];
    }

    const setup = setups.findLast((it) => it.seq < seq)?.setup;
    const isRelisted = setup !== undefined && JSON.stringify(setup.extensions) !== listed;
    if (isRelisted) listed = JSON.stringify(setup.extensions);
    // The host makes the others by itself.
    const isAskedFor = cause === 'request' || cause === 'watch';
    if (!isAskedFor || (force.length === 0 && !isRelisted && !bug)) return [];
    const options = {
      extensions: isRelisted ? entriesOf(setup) : undefined,
      force: force.length > 0 ? force : undefined,
    };
    const reload = callOf('host.reload', isRelisted || force.length > 0 ? options : undefined);
    const check = callOf('toMatchObject', expected(report, !!bug));
    return [{ began, ended: seq, code: reload, check, bug }];
  });
}

function expected({ status, failed }: ReloadReport, isBug: boolean) {
  if (isBug) return { failed: [] };
  return failed.length === 0 ? { status, failed } : { status };
}
