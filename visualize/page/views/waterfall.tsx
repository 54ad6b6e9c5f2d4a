import type { CapturedPayloads } from '../../records.js';
import { duration, percent } from '../model/format.js';
import type { HostRecord } from '../model/recording.js';
import { Changes } from './changes.js';
import { Badge, Failure, toneOf } from './parts.js';

interface WaterfallProps {
  readonly call: HostRecord<'intercept.finished'>;
  readonly capturesPayloads: boolean;
}

/** A call goes on after a replacement, but that is what a reader looks for. */
export function Outcome({ outcome, steps }: Pick<WaterfallProps['call']['event'], 'outcome' | 'steps'>) {
  const isReplaced = outcome === 'continue' && steps.some(({ decision }) => decision === 'replace');
  return <Badge word={isReplaced ? 'replace' : outcome} />;
}

export function Waterfall({ call: { event, payloads }, capturesPayloads }: WaterfallProps) {
  const { point, outcome, generation, scope, durationMs, steps, error } = event;
  const startOf = (index: number) => steps.slice(0, index).reduce((sum, step) => sum + step.durationMs, 0);
  const total = Math.max(durationMs, startOf(steps.length));
  const failedAt = error ? steps.findLastIndex((step) => step.error?.code === error.code) : -1;
  return (
    <section class="scroller waterfall" aria-label="Waterfall" tabIndex={0}>
      <h3>
        <span class="clipped">{point}</span> <Outcome outcome={outcome} steps={steps} />
      </h3>
      <p class="faint text">
        {duration(durationMs)} · generation {generation}
        {scope !== undefined && ` · scope ${scope}`}
      </p>
      {steps.length === 0 && <p class="faint">No extension ran.</p>}
      <ol>
        {steps.map((step, index) => {
          const word = step.error
            ? index === failedAt
              ? 'failed'
              : 'skipped'
            : (step.decision ?? 'continue');
          return (
            <li class={`step ${toneOf(word)}`}>
              <span class="clipped" title={step.extension}>
                {step.extension} {step.phase === 'slot' && <span class="faint">slot</span>}{' '}
                {step.recheck && <span class="faint">again</span>}
              </span>
              <span class="meter">
                <span
                  style={{ left: percent(startOf(index) / total), width: percent(step.durationMs / total) }}
                />
              </span>
              <span class="number">{duration(step.durationMs)}</span>
              <Badge word={word} />
              {step.error && <Failure error={step.error} />}
              {payloads && <Replacement payloads={payloads} step={index} />}
            </li>
          );
        })}
      </ol>
      {error && failedAt < 0 && <Failure error={error} />}
      {payloads ? (
        <details>
          <summary>The payload that the host passed in</summary>
          <pre class="text">{JSON.stringify(payloads.before, null, 2)}</pre>
        </details>
      ) : capturesPayloads ? (
        <p class="faint">This call came too soon after others for its payload to be captured.</p>
      ) : (
        <p class="faint">
          No payload was captured. To see diffs, pass <code>payloads: true</code> to <code>inspect</code>.
        </p>
      )}
    </section>
  );
}

function Replacement({
  payloads: { before, replacements },
  step,
}: {
  payloads: CapturedPayloads;
  step: number;
}) {
  const index = replacements.findIndex((replacement) => replacement.step === step);
  if (index < 0) return null;
  return (
    <Changes
      before={index > 0 ? replacements[index - 1]?.after : before}
      after={replacements[index]?.after}
    />
  );
}
