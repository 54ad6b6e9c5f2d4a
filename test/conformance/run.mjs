// npm run conformance [-- text…]: runs the client scenarios whose line has every text. One at a time: several measure time.
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { knownFailures, notApplicable } from './known-failures.mjs';
import { enterNamespace, releases } from './suite.mjs';

const NEW_ERA = '2026-07-28';
const commandOf = enterNamespace();
const client = `${process.execPath} ${join(import.meta.dirname, 'client.mjs')}`;
const counts = { passed: 0, 'failed as known': 0, unexpected: 0 };

for (const release of Object.keys(releases)) {
  const [node, suite] = commandOf(release);
  const list = execFileSync(node, [suite, 'list', '--client'], { encoding: 'utf8' });
  for (const [, scenario, tags] of list.matchAll(/^ +- (\S+) \[(.*)\]/gm)) {
    const revision = tags.includes(NEW_ERA) ? ['--spec-version', NEW_ERA] : [];
    const title = [release, scenario, ...revision.slice(1)].join(' ');
    if (!process.argv.slice(2).every((text) => title.includes(text))) continue;
    if (notApplicable.test(scenario)) {
      console.log(`skip  ${title}  (the skills extension is not supported)`);
      continue;
    }

    const args = [suite, 'client', '--command', client, '--scenario', scenario, ...revision];
    const { status, stdout, stderr } = spawnSync(node, args, { encoding: 'utf8' });
    const known = knownFailures[`${release} ${scenario}`];
    const outcome =
      status === 0 && !known ? 'passed' : status !== 0 && known ? 'failed as known' : 'unexpected';
    counts[outcome]++;
    console.log(
      `${status === 0 ? 'pass' : 'FAIL'}  ${title}${known ? `  (listed as failing: ${known})` : ''}`,
    );
    if (outcome === 'unexpected') console.log(stdout + stderr);
  }
}

console.log(
  Object.entries(counts)
    .map(([outcome, count]) => `${count} ${outcome}`)
    .join(', '),
);
process.exitCode = counts.unexpected > 0 || counts.passed + counts['failed as known'] === 0 ? 1 : 0;
