/** What a pin or a service call is, to a feature that adds members to it. */
export interface PinInfo {
  readonly scope: string | undefined;
  /** Throws `PIN_RELEASED` once the pin has been released. */
  assertHeld(this: void): void;
}

/** Something optional that a host offers. The core calls these members, and names no feature. */
export interface Feature {
  /** What it adds to a new pin, and what it does at the release. */
  onPin?(pin: PinInfo): { readonly members?: object; release?(): void };
}
