// npm run conformance [-- text…]: runs the scenarios whose line has every text. One at a time: several measure time.
import { execFile, execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { knownFailures, unsupported } from './known-failures.mjs';
import { startServe } from './serve.mjs';
import { enterNamespace, NEW_ERA, releases } from './suite.mjs';

const commandOf = enterNamespace();
const client = `${process.execPath} ${join(import.meta.dirname, 'client.mjs')}`;
const counts = { passed: 0, 'failed as known': 0, skipped: 0, unexpected: 0 };
/** By whether the fixture behind it is stateless. */
const servers = new Map();

try {
  for (const role of ['client', 'server'])
    for (const release of Object.keys(releases))
      for (const scenario of scenariosOf(role, release))
        if (process.argv.slice(2).every((text) => scenario.title.includes(text)))
          counts[await run(scenario)]++;
} finally {
  for (const server of servers.values()) await server.stop();
}

console.log(
  Object.entries(counts)
    .map(([outcome, count]) => `${count} ${outcome}`)
    .join(', '),
);
process.exitCode = counts.unexpected > 0 || counts.passed + counts['failed as known'] === 0 ? 1 : 0;

/** The stable release has the revisions with sessions, so the alpha's scenarios run as stateless where they can. */
function scenariosOf(role, release) {
  const [node, suite] = commandOf(release);
  const list = execFileSync(node, [suite, 'list', `--${role}`], { encoding: 'utf8' });
  return [...list.matchAll(/^ +- (\S+) \[(.*)\]/gm)].map(([, name, tags]) => {
    const isStateless = tags.includes(NEW_ERA);
    return {
      role,
      release,
      name,
      isStateless,
      title: `${role} ${release} ${name}${isStateless ? ` ${NEW_ERA}` : ''}`,
    };
  });
}

async function run({ role, release, name, isStateless, title }) {
  const extension = unsupported.find(({ scenarios }) => scenarios.test(name))?.extension;
  if (extension) {
    console.log(`skip  ${title}  (the ${extension} extension is not supported)`);
    return 'skipped';
  }
  if (role === 'server' && !servers.has(isStateless)) servers.set(isStateless, await startServe(isStateless));
  const [node, suite] = commandOf(release);
  const subject = role === 'client' ? ['--command', client] : ['--url', servers.get(isStateless).url];
  const args = [
    suite,
    role,
    ...subject,
    '--scenario',
    name,
    ...(isStateless ? ['--spec-version', NEW_ERA] : []),
  ];
  const { passed, output } = await new Promise((resolve) =>
    execFile(node, args, { maxBuffer: Infinity }, (error, stdout, stderr) =>
      resolve({ passed: !error, output: stdout + stderr }),
    ),
  );
  const known = knownFailures[`${role} ${release} ${name}`];
  console.log(`${passed ? 'pass' : 'FAIL'}  ${title}${known ? `  (listed as failing: ${known})` : ''}`);
  if (passed === !known) return passed ? 'passed' : 'failed as known';
  console.log(output);
  return 'unexpected';
}
