// Active time: while a response is in view, and for a while after the rater's last sign of life.

const IDLE_MS = 120000;

export class Clock {
  #since = null;
  #counted = 0;

  constructor() {
    for (const sign of ["keydown", "pointerdown", "pointermove", "wheel", "scroll"]) {
      addEventListener(sign, () => this.#count(), { capture: true, passive: true });
    }
  }

  start() {
    this.#since ??= performance.now();
  }

  stop() {
    this.#count();
    this.#since = null;
  }

  // The seconds since the last call.
  take() {
    this.#count();
    const seconds = Math.round(this.#counted) / 1000;
    this.#counted = 0;
    return seconds;
  }

  #count() {
    if (this.#since === null) return;
    const now = performance.now();
    this.#counted += Math.min(now - this.#since, IDLE_MS);
    this.#since = now;
  }
}
