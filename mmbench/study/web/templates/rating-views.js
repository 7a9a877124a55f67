// What a rater reads: one response's photos and text, and the list of all responses.

import { element } from "./rating-form.js";

export const $ = (id) => document.getElementById(id);
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const unanswered = ({ asks, answers }) => asks.filter((key) => !(key in answers)).length;

export function drawItem({ photos, html: { context, turns } }) {
  // The server has rendered the Markdown, and escaped any HTML that the text held.
  const passage = (className, heading, innerHTML) => {
    const text = element("div", { className: "text", innerHTML });
    return element("section", { className }, element("h2", {}, heading), text);
  };
  const facts = context.map(([heading, text]) => passage("fact", heading, text));
  const enlarged = $("enlarged").querySelector("img");
  for (const old of $("item").querySelectorAll(".photo img")) URL.revokeObjectURL(old.src);
  const buttons = photos.map((photo, n) => {
    const image = element("img", { src: URL.createObjectURL(photo), alt: enlarged.alt });
    const onclick = () => {
      enlarged.src = image.src;
      $("enlarged").showModal();
    };
    const label = photos.length > 1 ? `Enlarge ${n + 1} of ${photos.length}` : "Enlarge";
    return element("button", { className: "photo", onclick }, image, label);
  });
  if (buttons.length) facts.unshift(element("div", { className: "photos" }, ...buttons));
  const messages = turns.map(([speaker, text], n) => {
    const side = speaker === turns[0][0] ? "turn" : "turn other";
    return passage(side, turns.length > 1 ? `${n + 1}. ${speaker}` : speaker, text);
  });
  const columns = [facts, messages].filter((parts) => parts.length);
  $("item").replaceChildren(...columns.map((parts) => element("div", {}, ...parts)));
  if (columns.length > 1) $("item").firstChild.tabIndex = 0; // it may scroll by itself
  $("item").scrollTop = 0;
}

// Scrolls in reading order: the context, where it has a column of its own, then the messages.
export function scrollItem(direction) {
  const parts = [$("item").firstChild, $("item")].filter(Boolean);
  for (const part of direction > 0 ? parts : parts.reverse()) {
    const before = part.scrollTop;
    part.scrollBy(0, direction * part.clientHeight * 0.8);
    if (part.scrollTop !== before) return;
  }
}

export function drawList(responses, label, open) {
  const list = $("list");
  if (!list.children.length) {
    const button = (_, place) => {
      const parts = [element("b", {}, label(place)), element("span", {})];
      return element("button", { onclick: () => open(place) }, ...parts);
    };
    list.append(...responses.map(button));
  }
  responses.forEach((response, place) => {
    const left = unanswered(response);
    const given = response.asks.map((key) => response.answers[key]).join(", ");
    const button = list.children[place];
    button.lastChild.textContent = left ? `${count(left, "question")} left` : `✓ ${given}`;
    button.classList.toggle("unfinished", left > 0);
  });
}
