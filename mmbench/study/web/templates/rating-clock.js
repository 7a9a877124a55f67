// The time that a response took, and the time at which an answer was given.

const IDLE_MS = 120000;

// The server's time, by which all devices date their answers, however their own clocks are set.
export class ServerClock {
  set(seconds) {
    Object.assign(this, { seconds, steady: performance.now(), wall: Date.now() });
  }

  // The steady clock may stop while a device sleeps, and the wall clock may be set back.
  now() {
    return this.seconds + Math.max(performance.now() - this.steady, Date.now() - this.wall) / 1000;
  }
}

// Active time: while a response is in view, and for a while after the rater's last sign of life.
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
