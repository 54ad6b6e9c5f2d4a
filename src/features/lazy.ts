import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { Service } from '../contract/service.js';
import type { ServiceImplementation } from '../ports/service.js';
import { lazy } from '../base/transient.js';

/** The body of a feature, which is loaded at its first use. Uses run in the order in which they came. */
export class Lazy<Body extends object & { close?(): unknown }> {
  /** Absent until it has loaded. */
  current: Body | undefined;
  #loading: Promise<Body> | undefined;
  #waiting = 0;
  #isClosed = false;

  readonly #create: () => Promise<Body>;

  constructor(create: () => Promise<Body>) {
    this.#create = lazy(create);
  }

  /** Whether `use` would run its work at once. */
  get isReady(): boolean {
    return this.current !== undefined && this.#waiting === 0;
  }

  load(): Promise<Body> {
    const isLate = this.#isClosed;
    return (this.#loading ??= this.#create().then(
      async (body) => {
        if (isLate) await body.close?.();
        return (this.current = body);
      },
      (thrown: unknown) => {
        this.#loading = undefined;
        throw thrown;
      },
    ));
  }

  async use<T>(work: (body: Body) => T | Promise<T>): Promise<T> {
    if (this.isReady) return work(this.current!);
    this.#waiting++;
    try {
      await this.load();
    } finally {
      this.#waiting--;
    }
    return work(this.current!);
  }

  /** Comes after the uses so far, and loads nothing. If the load failed, they have had the error. */
  async ifLoaded(work: (body: Body) => unknown): Promise<void> {
    await this.#loading?.then(work, () => {});
  }

  /** A later use finds the body closed. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.ifLoaded((body) => body.close?.());
  }
}

/** A service whose handlers are in a feature's body. */
export function lazyService(
  service: Service,
  body: Lazy<Pick<ServiceImplementation, 'handlers'>>,
): ServiceImplementation {
  const handlerOf = (name: string) => (params: never, context: never) =>
    body.current!.handlers[name]!(params, context);
  const handlers = Object.fromEntries(Object.keys(service.methods).map((name) => [name, handlerOf(name)]));
  return { service, handlers, load: () => body.load() };
}

export function declares({ spec }: Sidecar, { capability }: Service): boolean {
  return spec.extension.capabilities.some(({ name }) => name === capability);
}
