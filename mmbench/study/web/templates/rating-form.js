// The questions about one response, and the keys that answer them.

const TYPING_MS = 600;

// Strings become text nodes, so nothing that a model wrote is ever read as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export class Form {
  #current = 0; // one past the last question stands for the button after them
  #typed = null; // saves a text that is still being typed
  #timer = null;

  constructor(box, after, item, answers, { onAnswer, onTyping }) {
    Object.assign(this, { after, answers, onAnswer, onTyping });
    this.questions = item.criteria.map((each) => this.#scale(each));
    if (item.diagnosis) this.questions.push(this.#diagnosis(item.diagnosis));
    this.questions.forEach(({ node }, at) => {
      node.addEventListener("focusin", () => this.#mark(at));
    });
    after.onfocus = () => this.#mark(this.questions.length);
    box.replaceChildren(...this.questions.map(({ node }) => node));
    box.scrollTop = 0;
  }

  get typing() {
    return this.#typed !== null;
  }

  begin() {
    this.#focus(Math.max(0, this.questions.findIndex(({ key }) => !(key in this.answers))));
  }

  saveTyped() {
    const save = this.#typed;
    clearTimeout(this.#timer);
    this.#typed = null;
    save?.();
  }

  show(isWaiting) {
    for (const { key, state, buttons, input } of this.questions) {
      const waiting = isWaiting(key) || (input && this.typing);
      state.textContent = waiting ? "Not saved yet" : key in this.answers ? "✓ Saved" : "";
      state.classList.toggle("waiting", Boolean(waiting));
      for (const button of buttons) {
        button.setAttribute("aria-pressed", Number(button.value) === this.answers[key]);
      }
      if (input && input !== document.activeElement && !this.typing) {
        input.value = this.answers[key] ?? "";
      }
    }
  }

  // Whether the key was one of ours.
  press({ key, repeat }) {
    const question = this.questions[this.#current];
    const buttons = question?.buttons ?? [];
    if (key === "ArrowDown" || key === "ArrowUp") {
      this.#focus(this.#current + (key === "ArrowDown" ? 1 : -1));
    } else if (!buttons.length) {
      return false;
    } else if (key === "ArrowRight" || key === "ArrowLeft") {
      const at = buttons.indexOf(document.activeElement);
      buttons.at(key === "ArrowRight" ? (at + 1) % buttons.length : Math.max(at, 0) - 1).focus();
    } else if (key === "Delete" || key === "Backspace") {
      this.onAnswer(question.key, null);
    } else if (/^\d$/.test(key) && question.hasDigits) {
      if (!repeat) buttons.find((button) => button.value === key)?.click();
    } else {
      return false;
    }
    return true;
  }

  #mark(at) {
    this.#current = at;
    this.questions.forEach(({ node }, n) => node.classList.toggle("current", n === at));
  }

  #focus(at) {
    const question = this.questions[Math.max(at, 0)];
    // The question itself takes the focus, so that no score looks like the default.
    (question?.input ?? question?.node ?? this.after).focus({ preventScroll: true });
    question?.node.scrollIntoView({ block: "nearest" });
  }

  #frame(key, title, question, ...controls) {
    const state = element("span", { className: "state" });
    const node = element(
      "div",
      { className: "question", tabIndex: -1 },
      element("div", { className: "heading" }, element("h2", {}, title), state),
      element("p", {}, question),
      element("div", { className: "controls" }, ...controls),
    );
    node.setAttribute("role", "group");
    node.setAttribute("aria-label", `${title}: ${question}`);
    return { key, node, state, buttons: [] };
  }

  #scale({ key, title, question, scale }) {
    const buttons = scale.map(([score, meaning]) => {
      const onclick = ({ detail: pointed }) => {
        this.onAnswer(key, score);
        const at = this.questions.findIndex((each) => each.key === key);
        // After a tap nothing scrolls, or the next tap could land on another question.
        if (pointed) this.#mark(at);
        else this.#focus(at + 1);
      };
      const label = [element("b", {}, String(score)), " ", element("span", {}, meaning)];
      return element("button", { value: score, onclick }, ...label);
    });
    // On a scale up to 10, the first digit of "10" would be taken for a score.
    const hasDigits = scale.every(([score]) => score >= 0 && score <= 9);
    return { ...this.#frame(key, title, question, ...buttons), buttons, hasDigits };
  }

  #diagnosis({ key, question, suggestions, longest }) {
    const options = suggestions.map((value) => element("option", { value }));
    const input = element("input", { type: "text", maxLength: longest, autocomplete: "off" });
    input.value = this.answers[key] ?? "";
    input.setAttribute("list", "suggestions");
    input.setAttribute("aria-label", question);
    input.oninput = () => {
      this.#typed = () => this.onAnswer(key, input.value.trim() || null);
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.saveTyped(), TYPING_MS);
      this.onTyping();
    };
    input.onblur = () => this.saveTyped();
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      this.after.focus();
    };
    const list = element("datalist", { id: "suggestions" }, ...options);
    return { ...this.#frame(key, "Diagnosis", question, input, list), input };
  }
}
