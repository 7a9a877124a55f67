// A rater's way through their work: welcome, one response after another, and the end.

import { Clock, ServerClock } from "./rating-clock.js";
import { Form } from "./rating-form.js";
import { Outbox, pause, request } from "./rating-outbox.js";
import { $, count, drawItem, drawList, scrollItem, unanswered } from "./rating-views.js";

const WORK = `${location.pathname}/work`;
const READ_AHEAD = 4; // responses that can still be rated when the server goes down
const SYNC_MS = 10000; // between looks at what other devices have saved
const DOUBLE_TAP = { ms: 500, px: 40 };

const work = await fetched(WORK, "json");
const { responses } = work;
const scenarios = [...new Set(responses.map((each) => each.scenario))];
const items = new Map();
const clock = new Clock();
const serverClock = new ServerClock();
const outbox = new Outbox(work.outbox, WORK, {
  onChange: refresh,
  onOtherTab(change) {
    revision++;
    apply(change);
  },
  onSaved({ code }, { outdated, answers, now }) {
    adopt([{ code, answers }], now);
    if (outdated.length) notice = `${placeOf(code)}: a later answer from another device was kept.`;
  },
  onRejected({ code, answers }, fault) {
    const given = Object.values(answers).join(", ");
    notice = `${placeOf(code)}: “${given}” was not accepted: ${fault}. Please answer again.`;
    apply({ code, answers: Object.fromEntries(Object.keys(answers).map((key) => [key, null])) });
    sync();
  },
});
let at = null; // the place in `responses`, while one is being loaded or rated
let form = null;
let notice = "";
let revision = 0; // counts news of saved answers, so that an overtaken reply can be told
let lastTap = null;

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

// Never without its photos, so that nobody rates on part of the evidence.
function itemAt(place) {
  const load = async (url) => {
    const item = await fetched(url, "json");
    const photo = (_, n) => fetched(`${url}/photo${n ? `?number=${n}` : ""}`, "blob");
    return { ...item, photos: await Promise.all(Array.from({ length: item.photoCount }, photo)) };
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

// Shows what the server holds, with the changes that still wait on top of it.
function adopt(saved, now) {
  revision++;
  serverClock.set(now);
  const byCode = new Map(saved.map(({ code, answers }) => [code, answers]));
  for (const { code, answers } of responses.filter(({ code }) => byCode.has(code))) {
    for (const key of Object.keys(answers)) delete answers[key];
    Object.assign(answers, byCode.get(code));
  }
  outbox.waiting().forEach(apply);
}

async function sync() {
  if (document.hidden) return;
  const asked = revision;
  const fresh = await request(WORK).then((reply) => reply.json()).catch(() => null);
  if (!fresh?.responses || asked !== revision) return;
  adopt(fresh.responses, fresh.now);
  refresh();
}

function answer(key, value) {
  const change = { code: responses[at].code, answers: { [key]: value } };
  notice = "";
  apply(change);
  outbox.add(change.code, change.answers, clock.take(), serverClock.now());
}

function lookAway() {
  form?.saveTyped();
  clock.stop();
  const seconds = clock.take();
  if (form && seconds) outbox.add(responses[at].code, {}, seconds, serverClock.now());
}

function show(screen, place = null) {
  lookAway();
  [at, form] = [place, null];
  for (const each of document.querySelectorAll("main > section")) each.hidden = each.id !== screen;
  $("pause").hidden = place === null;
  $("review").hidden = screen === "end";
  $("enlarged").close();
  refresh();
}

function resume() {
  const first = responses.findIndex(unanswered);
  go(first < 0 ? responses.length : first);
}

// Each screen is an entry in the browser's history. -1 is the welcome, and the length the end.
function go(place) {
  if (history.state !== place) history.pushState(place, "");
  open(place);
}

async function open(place) {
  if (place < 0) {
    show("welcome");
    return $("start").focus();
  }
  if (place >= responses.length) {
    show("end");
    return $("verdict").focus();
  }
  show("loading", place);
  const item = await itemAt(place);
  if (at !== place || form) return;
  show("rating", place);
  drawItem(item);
  const handlers = { onAnswer: answer, onTyping: refresh };
  form = new Form($("questions"), $("next"), item, responses[at].answers, handlers);
  refresh();
  form.begin();
  if (!document.hidden) clock.start();
  for (const held of items.keys()) if (Math.abs(held - at) > READ_AHEAD) items.delete(held);
  for (let n = at + 1; n <= at + READ_AHEAD && n < responses.length; n++) itemAt(n);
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
  form?.show((key) => waiting.has(`${responses[at].code} ${key}`));
  const unsaved = waiting.size || (form?.typing ? 1 : 0);
  const left = responses.filter(unanswered).length;
  const begun = responses.some(({ answers }) => Object.keys(answers).length);

  say("place", at === null ? work.rater : placeInWords(at));
  say("tally", `${responses.length - left} of ${responses.length} finished`);
  Object.assign($("progress"), { max: responses.length || 1, value: responses.length - left });
  const queued = unsaved && `${count(unsaved, "answer")} waiting`;
  const warning = queued || (form?.unlisted && "Check diagnosis");
  say("saving", warning || (begun ? "✓ All saved" : ""));
  $("saving").classList.toggle("waiting", Boolean(warning));
  say("trouble", `${notice} ${troubleInWords()}`.trim());
  $("trouble").hidden = !$("trouble").textContent;
  say("start", begun ? "Continue" : "Start");
  sayHowItEnds(left, unsaved);
  if (!$("end").hidden) drawList(responses, placeInWords, go);
  if (!form) return;
  const missing = unanswered(responses[at]);
  say("left", missing ? `${count(missing, "question")} left` : "");
  say("next", missing ? "Skip for now" : at === responses.length - 1 ? "Finish" : "Next");
  $("next").classList.toggle("primary", !missing);
}

function placeOf(code) {
  return placeInWords(responses.findIndex((each) => each.code === code));
}

function placeInWords(at) {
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
  const { key, target, ctrlKey, shiftKey, repeat } = event;
  if (key === "Enter" && repeat) return event.preventDefault(); // it would skip responses
  if (!form || event.metaKey || event.altKey || $("enlarged").open) return;
  const inField = target.matches("input");
  if (key === "Enter" && (ctrlKey || shiftKey)) {
    go(at + (ctrlKey ? 1 : -1));
  } else if (ctrlKey || (key.startsWith("Arrow") && target.closest("#item"))) {
    return; // arrows scroll the text
  } else if (key === "PageDown" || key === "PageUp") {
    scrollItem(key === "PageDown" ? 1 : -1);
  } else if (/^[nb]$/i.test(key) && !(inField && form.takesLetter(key))) {
    if (!repeat) go(at + (key.toLowerCase() === "n" ? 1 : -1));
  } else if (inField || !form.press(event)) {
    return;
  }
  event.preventDefault();
}

// The second half of a double tap would land on whatever the next screen has in that spot.
function dropSecondTap(event) {
  const { detail: pointed, timeStamp, x, y } = event;
  if (!pointed) return;
  const again =
    lastTap &&
    lastTap.from !== history.state &&
    timeStamp - lastTap.timeStamp < DOUBLE_TAP.ms &&
    Math.hypot(x - lastTap.x, y - lastTap.y) < DOUBLE_TAP.px;
  if (again) event.stopPropagation();
  else lastTap = { timeStamp, x, y, from: history.state };
}

$("start").onclick = $("resume").onclick = resume;
$("pause").onclick = () => go(-1);
$("review").onclick = () => go(responses.length);
$("back").onclick = () => go(at - 1);
$("next").onclick = () => go(at + 1);
$("enlarged").onclick = () => $("enlarged").close();
addEventListener("keydown", press);
addEventListener("click", dropSecondTap, { capture: true });
addEventListener("popstate", () => open(history.state ?? -1));
addEventListener("focus", sync);
setInterval(sync, SYNC_MS);
addEventListener("pagehide", lookAway);
addEventListener("beforeunload", (event) => outbox.survivesClosing || event.preventDefault());
document.addEventListener("visibilitychange", () => {
  if (document.hidden) lookAway();
  else if (form) clock.start();
  sync();
});

say("title", work.title);
say(
  "greeting",
  `Welcome, ${work.rater}. You have ${count(responses.length, "response")} to rate, ` +
    `in ${count(scenarios.length, "scenario")}.`,
);
const typed = responses.some(({ asks }) => asks.includes("diagnosis_text"));
$(typed ? "letter-keys" : "enter-keys").hidden = true;
adopt([], work.now);
outbox.send();
open(history.state ?? -1);
