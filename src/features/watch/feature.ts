import type { Feature } from '../../ports/feature.js';
import { Lazy } from '../lazy.js';
import type { WatcherOptions } from './watcher.js';

/** Reloads when files change. It loads when the first folder has been read. */
export function watchFeature(options: WatcherOptions): Feature {
  const body = new Lazy(async () => new (await import('./watcher.js')).Watcher(options));
  return {
    folders: {
      follow: (folder) => body.use((watcher) => watcher.follow(folder)),
      retain: (keys) => body.current?.retain(keys),
    },
    onReload: () => body.current?.loops.reset(),
    onFailedStart: () => body.ifLoaded((watcher) => watcher.pause()),
    close: () => body.close(),
  };
}
