/** All that a manifest may ask for. The last two are declarations that nothing enforces. */
export const productizeCapabilities = [
  'events.read',
  'events.publish',
  'tasks.read',
  'tasks.create',
  'runs.start',
  'artifacts.read',
  'artifacts.write',
  'memory.read',
  'memory.write',
  'plan.mutate',
  'prompt.mutate',
  'agent.mutate',
  'job.mutate',
  'run.mutate',
  'review.mutate',
  'providers.register',
  'skills.ship',
  'agents.ship',
  'subprocess.spawn',
  'network.egress',
] as const;

/** It follows from the first word of the hook's name, for observers too. */
export function hookCapability(hook: string): string {
  const family = hook.slice(0, hook.indexOf('.'));
  return family === 'artifact' ? 'artifacts.write' : `${family}.mutate`;
}
