import type { PillionError } from '../../base/errors.js';
import type { Child, Link } from '../../ports/connector.js';
import type { LaunchSpec } from '../../ports/format.js';
import type { StopRequest, StopStep } from '../../ports/peer.js';

/** The link of a peer that talks over the pipes of one process. */
export interface StdioLink extends Link {
  readonly pipes: Child;
  /** The connection is of no more use. Without an error, the cause is found from the process's exit. */
  broken(error?: PillionError): void;
}

/** The part of a peer that lives exactly as long as one process. */
export abstract class StdioPeer {
  readonly lost$;
  readonly gone;
  protected readonly link: StdioLink;

  constructor(link: Link, command: LaunchSpec) {
    const child = link.spawn(command);
    this.link = { ...link, pipes: child, broken: (error) => child.fail(error) };
    this.lost$ = child.lost$;
    this.gone = child.gone;
    child.lost$.subscribe((error) => this.close(error));
  }

  get pid(): number | undefined {
    return this.link.pipes.pid;
  }

  get isFailing(): boolean | undefined {
    return this.link.pipes.isFailing;
  }

  stop(step: StopStep, request: StopRequest): Promise<void> | void {
    return step === 'ask' ? this.shutdown(request) : this.link.pipes.stop(step);
  }

  protected abstract shutdown(request: StopRequest): Promise<void>;

  /** Fails all that is pending. */
  protected abstract close(error: PillionError): void;
}
