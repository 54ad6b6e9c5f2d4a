import { Observable, take } from 'rxjs';
import type { Clock } from './clock.js';

/** Speaks once after `ms`. It is RxJS's `timer`, on a host's clock. */
export function after(ms: number, clock: Clock): Observable<void> {
  return new Observable<void>((subscriber) => {
    const timer = clock.setTimeout(() => subscriber.next(), ms);
    return () => clock.clearTimeout(timer);
  }).pipe(take(1));
}
