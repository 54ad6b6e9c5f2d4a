// How the inspector's page holds up in Chromium: on a busy host, and on an hour's trace of 200 extensions.
// Usage: node bench/page.mjs [seconds = 60] [extensions = 3], or node bench/page.mjs trace
import { launchChromium } from '../scripts/chromium.mjs';
import { measureLive } from './page/live.mjs';
import { measureTrace } from './page/trace.mjs';

const given = process.argv.slice(2);
const browser = await launchChromium();
const newPage = () => browser.newPage({ viewport: { width: 1280, height: 720 } });
try {
  if (given[0] !== 'trace') await measureLive(await newPage(), ...given.map(Number));
  if (given[0] === 'trace' || given.length === 0) await measureTrace(await newPage());
} finally {
  await browser.close();
}
