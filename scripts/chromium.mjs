// Finds and starts the Chromium that the page's tests, its screenshot and its benchmark use.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const names = ['chromium', 'chromium-browser', 'google-chrome', 'chrome.exe'];
const folders = (process.env.PATH ?? '').split(delimiter);

export const chromiumPath =
  process.env.PILLION_CHROMIUM ||
  names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);

export const noChromium = 'Chromium was not found. Put it on PATH, or set PILLION_CHROMIUM to its file.';

export function launchChromium() {
  if (!chromiumPath) throw new Error(noChromium);
  return chromium.launch({ executablePath: chromiumPath, args: ['--disable-gpu', '--disable-quic'] });
}
