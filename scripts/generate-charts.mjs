// Draws the machines of the build into docs/charts. A test fails when those files are out of date.
import { mkdirSync, writeFileSync } from 'node:fs';
import { toMermaid, toSvg } from 'pillion/inspect';
import * as machines from 'pillion/machines';

mkdirSync('docs/charts', { recursive: true });
for (const machine of Object.values(machines)) {
  writeFileSync(`docs/charts/${machine.id}.svg`, await toSvg(machine));
  writeFileSync(`docs/charts/${machine.id}.mmd`, toMermaid(machine));
}
