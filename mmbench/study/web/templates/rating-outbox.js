// Changes wait here, in order, until the server says that they are on its disk.

const DATED = "-dated:"; // hides a change from tabs of mmbench 0.1.0, which would drop its time
const RETRY_MS = 1000;
const PATIENCE_MS = 15000;

export const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

export const request = (url, options) =>
  fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });

export class Outbox {
  trouble = null; // "unreachable", or "refused" if the server does not know the link
  #unstored = []; // what the browser's storage would not take
  #sending = false;

  constructor(name, url, { onChange, onSaved, onRejected, onOtherTab }) {
    Object.assign(this, { prefix: `mmbench:${name}`, url, onChange, onSaved, onRejected });
    addEventListener("storage", ({ key, newValue }) => {
      if (!key?.startsWith(this.prefix)) return;
      if (newValue) onOtherTab(JSON.parse(newValue));
      this.send();
    });
  }

  get survivesClosing() {
    return !this.#unstored.length;
  }

  waiting() {
    return [...this.#stored(), ...this.#unstored].sort((a, b) => a.order - b.order);
  }

  add(code, answers, seconds, now) {
    const last = this.waiting().at(-1);
    const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
    const [order, given] = [(last?.order ?? 0) + 1, Math.max(now, last?.given ?? 0)];
    const change = { id, order, code, answers, seconds, given };
    try {
      // A key for each change, so that two tabs cannot overwrite each other's.
      localStorage.setItem(this.prefix + DATED + id, JSON.stringify(change));
    } catch {
      this.#unstored.push(change);
    }
    this.send();
  }

  async send() {
    this.onChange();
    if (this.#sending) return;
    this.#sending = true;
    for (let change; (change = this.waiting()[0]); ) {
      this.trouble = await this.#deliver(change);
      this.onChange();
      if (this.trouble) await pause();
    }
    this.trouble = null;
    this.#sending = false;
    this.onChange();
  }

  async #deliver(change) {
    const { id, code, answers, seconds, given = 0 } = change; // mmbench 0.1.0 kept no time
    try {
      const reply = await request(`${this.url}/${code}`, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ id, answers, seconds, given }),
      });
      if (reply.status === 404) return "refused";
      // The body is checked, since a proxy or a network's login page may also answer 200.
      const body = await reply.json();
      const rejected = body.fault && [413, 422].includes(reply.status);
      if (body.saved !== id && !rejected) return "unreachable";
      this.#forget(change);
      if (rejected) this.onRejected(change, body.fault);
      else this.onSaved(change, body);
      return null;
    } catch {
      return "unreachable";
    }
  }

  #stored() {
    try {
      return Object.keys(localStorage)
        .filter((key) => key.startsWith(this.prefix))
        .map((key) => JSON.parse(localStorage.getItem(key)))
        .filter(Boolean);
    } catch {
      return [];
    }
  }

  #forget(change) {
    if (this.#unstored.includes(change)) this.#unstored.splice(this.#unstored.indexOf(change), 1);
    else for (const kind of [DATED, ":"]) localStorage.removeItem(this.prefix + kind + change.id);
  }
}
