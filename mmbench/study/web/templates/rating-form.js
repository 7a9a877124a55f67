// The questions about one response, and the keys that answer them.

const TYPING_MS = 600;

// Strings among the children become text nodes, and are never read as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export class Form {
  #current = 0; // one past the last question stands for the button after them
  #typed = null; // saves a text that is still being typed
  #timer = null;
  #inField; // the answer that the diagnosis field stands for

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

  // Whether the diagnosis field holds a text that is no answer.
  get unlisted() {
    const { input, read } = this.questions.at(-1) ?? {};
    return Boolean(input?.value.trim()) && !this.typing && !read();
  }

  // Whether this key, pressed in the diagnosis field, may be a part of the answer.
  takesLetter(letter) {
    const { input, read, starting } = this.questions.at(-1);
    const atEnd = input.selectionStart === input.value.length;
    return !(starting && read() && atEnd) || starting(input.value + letter).length > 0;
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
    for (const { key, state, clear, buttons, input, refusal } of this.questions) {
      if (input && !this.typing && this.#inField !== this.answers[key]) {
        input.value = (this.#inField = this.answers[key]) ?? "";
      }
      const waiting = isWaiting(key) || (input && this.typing);
      const warning = input && this.unlisted ? refusal : waiting ? "Not saved yet" : "";
      state.textContent = warning || (key in this.answers ? "✓ Saved" : "");
      state.classList.toggle("waiting", Boolean(warning));
      clear.disabled = !(key in this.answers);
      for (const button of buttons) {
        button.setAttribute("aria-pressed", Number(button.value) === this.answers[key]);
      }
    }
  }

  // Whether the key was one of ours.
  press({ key, repeat }) {
    const question = this.questions[this.#current];
    const buttons = question?.buttons ?? [];
    if (key === "ArrowDown" || key === "ArrowUp") {
      this.#focus(this.#current + (key === "ArrowDown" ? 1 : -1));
    } else if (key === "Enter" && question?.input && question.node === document.activeElement) {
      question.input.select();
      question.input.focus();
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
    // The question itself takes the focus, so that no score looks like the default, and no key is
    // typed into a finished diagnosis.
    const field = question?.key in this.answers ? null : question?.input;
    (field ?? question?.node ?? this.after).focus({ preventScroll: true });
    question?.node.scrollIntoView({ block: "nearest" });
  }

  #frame(key, title, question, ...controls) {
    const state = element("span", { className: "state" });
    const onclick = () => {
      this.onAnswer(key, null);
      node.focus({ preventScroll: true });
    };
    const clear = element("button", { className: "clear", tabIndex: -1, onclick }, "Clear");
    const node = element(
      "div",
      { className: "question", tabIndex: -1 },
      element("div", { className: "heading" }, element("h2", {}, title), state, clear),
      element("p", {}, question),
      element("div", { className: "controls" }, ...controls),
    );
    node.setAttribute("role", "group");
    node.setAttribute("aria-label", `${title}: ${question}`);
    return { key, node, state, clear, buttons: [] };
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
    const folded = (text) => text.trim().toLowerCase();
    const starting = (text) => suggestions.filter((name) => folded(name).startsWith(folded(text)));
    const listed = suggestions.length > 0;
    const read = () =>
      listed
        ? suggestions.find((name) => folded(name) === folded(input.value))
        : input.value.trim().replace(/^(n+|b+)$/i, "") || undefined; // meant as next or back
    input.setAttribute("list", "suggestions");
    input.setAttribute("aria-label", question);
    input.oninput = () => {
      this.#typed = () => {
        const before = this.#inField;
        this.#inField = read();
        if (this.#inField ?? before) this.onAnswer(key, this.#inField ?? null);
        else this.onTyping();
      };
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.saveTyped(), TYPING_MS);
      this.onTyping();
    };
    input.onblur = () => this.saveTyped();
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      const fitting = input.value.trim() && !read() ? starting(input.value) : [];
      if (fitting.length === 1) {
        input.value = fitting[0];
        input.oninput();
      }
      this.saveTyped();
      if (!this.unlisted && !event.ctrlKey && !event.shiftKey) this.after.focus();
    };
    const list = element("datalist", { id: "suggestions" }, ...options);
    const hint = element("small", {}, "Ctrl+Enter: next response. Shift+Enter: back.");
    return {
      ...this.#frame(key, "Diagnosis", question, input, list, hint),
      input,
      read,
      starting: listed && starting,
      refusal: listed ? "Not on the list" : "Not a diagnosis",
    };
  }
}
