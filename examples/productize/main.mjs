// One run in a temporary workspace: a Productize extension and a native one share a hook's chain.
import { mkdir, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openRun } from 'pillion/productize';

const temporary = await mkdtemp(join(tmpdir(), 'pillion-run-'));
const workspaceRoot = join(temporary, 'workspace');
await mkdir(workspaceRoot);

const run = await openRun({
  home: join(temporary, 'home'),
  workspaceRoot,
  extensions: ['planner', 'house-style'].map((name) => ({
    path: join(import.meta.dirname, name),
    required: true,
  })),
});
try {
  await run.host.intercept('plan.pre_discover', { run_id: run.id, workflow: 'search', mode: 'prd-tasks' });
  console.log(await readFile(join(workspaceRoot, '.productize/tasks/search/_tasks.md'), 'utf8'));

  const { payload } = await run.host.intercept('prompt.post_build', {
    run_id: run.id,
    prompt_text: 'Do task 01.',
  });
  console.log(`Prompt: ${payload.prompt_text}\n`);

  await run.close();
  for (const line of (await readFile(run.auditPath, 'utf8')).trim().split('\n')) {
    const { extension, direction, method, result } = JSON.parse(line);
    console.log(`${extension} ${direction} ${method}: ${result}`);
  }
} finally {
  await run.close();
  await rm(temporary, { recursive: true });
}
