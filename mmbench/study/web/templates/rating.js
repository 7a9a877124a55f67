// A rater's way through their work: welcome, one response after another, and the end.

import { Clock } from "./rating-clock.js";
import { Form, element } from "./rating-form.js";
import { Outbox, pause, request } from "./rating-outbox.js";

const WORK = `${location.pathname}/work`;
const READ_AHEAD = 4; // responses that can still be rated when the server goes down

const $ = (id) => document.getElementById(id);
const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const unanswered = ({ asks, answers }) => asks.filter((key) => !(key in answers)).length;

const work = await fetched(WORK, "json");
const { responses } = work;
const scenarios = [...new Set(responses.map((each) => each.scenario))];
const items = new Map();
const clock = new Clock();
const outbox = new Outbox(work.outbox, WORK, {
  onChange: refresh,
  onOtherTab: apply,
  onRejected({ code, answers }, fault) {
    apply({ code, answers: Object.fromEntries(Object.keys(answers).map((key) => [key, null])) });
    rejection = `An answer was not accepted: ${fault}. Please give it again.`;
  },
});
let at = null; // the place in `responses`, while one is being loaded or rated
let form = null;
let rejection = "";

async function fetched(url, kind) {
  for (;;) {
    try {
      const reply = await request(url);
      if (reply.ok) return await reply[kind]();
    } catch {
      // The server is down, and is asked again.
    }
    await pause();
  }
}

// Never without its photo, so that nobody rates on part of the evidence.
function itemAt(place) {
  const load = async (url) => {
    const item = await fetched(url, "json");
    return { ...item, photo: item.hasPhoto && (await fetched(`${url}/photo`, "blob")) };
  };
  if (!items.has(place)) items.set(place, load(`${WORK}/${responses[place].code}`));
  return items.get(place);
}

function apply({ code, answers }) {
  const held = responses.find((each) => each.code === code)?.answers ?? {};
  for (const [key, value] of Object.entries(answers)) {
    if (value === null) delete held[key];
    else held[key] = value;
  }
}

function answer(key, value) {
  const change = { code: responses[at].code, answers: { [key]: value } };
  rejection = "";
  apply(change);
  outbox.add(change.code, change.answers, clock.take());
}

function lookAway() {
  form?.saveTyped();
  clock.stop();
  const seconds = clock.take();
  if (form && seconds) outbox.add(responses[at].code, {}, seconds);
}

function show(screen, place = null) {
  lookAway();
  [at, form] = [place, null];
  for (const each of document.querySelectorAll("main > section")) each.hidden = each.id !== screen;
  $("pause").hidden = place === null;
  refresh();
}

function welcome() {
  show("welcome");
  $("start").focus();
}

function resume() {
  const first = responses.findIndex(unanswered);
  go(first < 0 ? responses.length : first);
}

async function go(place) {
  if (place < 0) return welcome();
  if (place >= responses.length) {
    show("end");
    return $("verdict").focus();
  }
  show("loading", place);
  const item = await itemAt(place);
  if (at !== place || form) return;
  show("rating", place);
  draw(item);
  const handlers = { onAnswer: answer, onTyping: refresh };
  form = new Form($("questions"), $("next"), item, responses[at].answers, handlers);
  refresh();
  form.begin();
  if (!document.hidden) clock.start();
  for (const held of items.keys()) if (Math.abs(held - at) > READ_AHEAD) items.delete(held);
  for (let n = at + 1; n <= at + READ_AHEAD && n < responses.length; n++) itemAt(n);
}

function draw({ photo, context, turns }) {
  const passage = (className, heading, text) =>
    element("section", { className }, element("h2", {}, heading), element("p", {}, text));
  const facts = context.map(([heading, text]) => passage("fact", heading, text));
  const enlarged = $("enlarged").querySelector("img");
  URL.revokeObjectURL(enlarged.src);
  if (photo) {
    enlarged.src = URL.createObjectURL(photo);
    const image = element("img", { src: enlarged.src, alt: enlarged.alt });
    const onclick = () => $("enlarged").showModal();
    facts.unshift(element("button", { className: "photo", onclick }, image, "Enlarge"));
  }
  const messages = turns.map(([speaker, text], n) => {
    const side = speaker === turns[0][0] ? "turn" : "turn other";
    return passage(side, turns.length > 1 ? `${n + 1}. ${speaker}` : speaker, text);
  });
  const columns = [facts, messages].filter((parts) => parts.length);
  $("item").replaceChildren(...columns.map((parts) => element("div", {}, ...parts)));
  if (columns.length > 1) $("item").firstChild.tabIndex = 0; // it may scroll by itself
  $("item").scrollTop = 0;
}

// Written only when it differs, so that a screen reader does not say it again.
function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function refresh() {
  const changes = outbox.waiting();
  const waiting = new Set(
    changes.flatMap(({ code, answers }) => Object.keys(answers).map((key) => `${code} ${key}`)),
  );
  const unsaved = waiting.size || (form?.typing ? 1 : 0);
  const left = responses.filter(unanswered).length;
  const begun = responses.some(({ answers }) => Object.keys(answers).length);

  say("place", at === null ? work.rater : placeInWords());
  say("tally", `${responses.length - left} of ${responses.length} finished`);
  Object.assign($("progress"), { max: responses.length || 1, value: responses.length - left });
  say("saving", unsaved ? `${count(unsaved, "answer")} waiting` : begun ? "✓ All saved" : "");
  $("saving").classList.toggle("waiting", unsaved > 0);
  say("trouble", rejection || troubleInWords());
  $("trouble").hidden = !$("trouble").textContent;
  say("start", begun ? "Continue" : "Start");
  sayHowItEnds(left, unsaved);
  if (!form) return;
  const open = unanswered(responses[at]);
  form.show((key) => waiting.has(`${responses[at].code} ${key}`));
  say("left", open ? `${count(open, "question")} left` : "");
  say("next", open ? "Skip for now" : at === responses.length - 1 ? "Finish" : "Next");
  $("next").classList.toggle("primary", !open);
}

function placeInWords() {
  const { scenario } = responses[at];
  const fellows = responses.filter((each) => each.scenario === scenario);
  const place = `Scenario ${scenarios.indexOf(scenario) + 1} of ${scenarios.length}`;
  if (fellows.length === 1) return place;
  return `${place}, response ${fellows.indexOf(responses[at]) + 1} of ${fellows.length}`;
}

function troubleInWords() {
  if (!outbox.trouble) return "";
  const cause =
    outbox.trouble === "refused"
      ? "The server no longer knows this link; tell the person who runs the study."
      : "The server cannot be reached.";
  return outbox.survivesClosing
    ? `${cause} You can go on: your answers are kept in this browser, and sent when it is back.`
    : `${cause} Keep this page open, or the waiting answers will be lost.`;
}

function sayHowItEnds(left, unsaved) {
  const [verdict, advice] = left
    ? ["Not finished yet", `Answers are missing for ${count(left, "response")}.`]
    : unsaved
      ? ["Waiting to save", "Keep this page open until your last answers have been saved."]
      : ["Finished. Thank you!", "All your answers are saved. You can close this page."];
  say("verdict", verdict);
  say("advice", advice);
  $("resume").hidden = !left;
}

function press(event) {
  const { key, target } = event;
  if (!form || event.ctrlKey || event.metaKey || event.altKey || $("enlarged").open) return;
  if (/^(Arrow|Page)/.test(key) && target.closest("#item")) return; // these scroll it
  if (key === "PageDown" || key === "PageUp") {
    $("item").scrollBy(0, $("item").clientHeight * (key === "PageDown" ? 0.8 : -0.8));
  } else if (target.matches("input")) {
    return;
  } else if (/^[nb]$/i.test(key)) {
    go(at + (key.toLowerCase() === "n" ? 1 : -1));
  } else if (!form.press(event)) {
    return;
  }
  event.preventDefault();
}

$("start").onclick = $("resume").onclick = resume;
$("pause").onclick = welcome;
$("review").onclick = () => go(0);
$("back").onclick = () => go(at - 1);
$("next").onclick = () => go(at + 1);
$("enlarged").onclick = () => $("enlarged").close();
addEventListener("keydown", press);
addEventListener("pagehide", lookAway);
addEventListener("beforeunload", (event) => outbox.survivesClosing || event.preventDefault());
document.addEventListener("visibilitychange", () => {
  if (document.hidden) lookAway();
  else if (form) clock.start();
});

say("title", work.title);
say(
  "greeting",
  `Welcome, ${work.rater}. You have ${count(responses.length, "response")} to rate, ` +
    `in ${count(scenarios.length, "scenario")}.`,
);
outbox.waiting().forEach(apply);
outbox.send();
welcome();
