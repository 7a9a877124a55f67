// Finds consultations. The address holds the whole state, and the page is drawn from it alone.
const PAGE = 25;
const PREFIX = "#transcripts?";
const ANY_FLAG = "any";
const NO_FLAG = "none";
const CLOSED = { open: "", case: "", patient: "", repeat: "", beside: "" };
const rows = data.rows.map(([arm, id, temperament, repeat, truth, said, verdict, answer, ending, flags, caseNumber], index) => ({
  arm: data.arms[arm].name, rubrics: data.arms[arm].rubrics,
  id, temperament, repeat, truth, said, verdict, answer, ending, flags, caseNumber, index,
}));
const form = byId("filters");
const selects = [...form.querySelectorAll("select")];
let unpacked = { number: null };
let searched = { phrase: null };
let lastRead = null;
let drawing = 0;

const stateOf = () => Object.fromEntries(new URLSearchParams(
  location.hash.startsWith(PREFIX) ? location.hash.slice(PREFIX.length) : ""));
const addressOf = (state) => PREFIX + new URLSearchParams(Object.entries(state).filter(([, value]) => value));
const keyOf = (row) => ({ open: row.arm, case: row.id, patient: row.temperament, repeat: row.repeat ? `${row.repeat + 1}` : "" });

function go(changes, replace = false) {
  const address = addressOf({ ...stateOf(), ...changes });
  if (address !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", address);
  return draw();
}

// Only the latest chunk is kept, so a search through a large run needs little memory.
async function read({ index }) {
  const number = Math.floor(index / data.chunkSize);
  if (unpacked.number !== number) {
    const text = atob(byId(`chunk-${number}`).textContent);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at += 1) bytes[at] = text.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked = { number, consultations: new Response(stream).json() };
  }
  return (await unpacked.consultations)[index % data.chunkSize];
}

// A phrase is found in any case, and across line breaks and Markdown's emphasis.
const patternOf = (phrase) => new RegExp(
  phrase.split(/\s+/).map((word) => word.replace(/[^\p{L}\p{N}]/gu, (mark) =>
    `[*_\`]*${mark.replace(/[.*+?^${}()|[\]\\]/, "\\$&")}[*_\`]*`)).join("[*_`]*\\s[\\s*_`]*"), "gi");

function passes(row, state) {
  const { flag } = state;
  const flagged = flag === ANY_FLAG ? row.flags.length : flag === NO_FLAG ? !row.flags.length : row.flags.includes(flag);
  return (!flag || flagged) && selects.every(({ name }) => name === "flag" || !state[name] || row[name] === state[name]);
}

function excerpt(consultation, pattern) {
  for (const text of wordsOf(consultation)) {
    const at = text.search(pattern);
    if (at < 0) continue;
    // Copied, since a slice would keep the whole text in memory.
    return structuredClone(`${at > 50 ? "…" : ""}${text.slice(Math.max(0, at - 50), at + 110)}${at + 110 < text.length ? "…" : ""}`);
  }
  return "";
}

// A case's exact id gives that case alone: a short id would also be found in most texts.
async function find(state, superseded) {
  const phrase = state.search?.trim();
  const passing = rows.filter((row) => passes(row, state));
  if (!phrase) return passing;
  if (rows.some((row) => row.id === phrase)) return passing.filter((row) => row.id === phrase);
  if (searched.phrase !== phrase) searched = { phrase, excerpts: new Map() };
  const { excerpts } = searched;
  const pattern = patternOf(phrase);
  for (const [done, row] of passing.entries()) {
    if (superseded()) return [];
    if (excerpts.has(row)) continue;
    if (done % 5000 === 0) byId("count").textContent = `Searching, ${Math.round(100 * done / passing.length)}% done`;
    excerpts.set(row, excerpt(await read(row), pattern));
  }
  return passing.filter((row) => excerpts.get(row) || row.id.search(pattern) >= 0);
}

function highlight(root, phrase) {
  const ranges = [];
  const pattern = phrase && patternOf(phrase);
  for (const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT); pattern && walker.nextNode();) {
    for (const { index, 0: found } of walker.currentNode.data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + found.length);
      ranges.push(range);
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
}

function entry(row, state) {
  const place = [row.arm, `case ${row.id}`, row.temperament, row.repeat && `repeat ${row.repeat + 1}`];
  const found = searched.phrase === state.search?.trim() && searched.excerpts.get(row);
  return make("li", "", make("a", { href: addressOf({ ...state, ...keyOf(row) }), id: `entry-${row.index}` },
    verdictTag(row),
    row.flags.length && make("span", "tag flagged", "flagged"),
    row.ending !== "completed" && make("span", "tag", spaced(row.ending)),
    make("b", "", row.truth),
    row.verdict === "wrong" && ` taken for ${row.said || "nothing"}`,
    row.verdict.startsWith("partly") && ` answered as ${row.said || "nothing"}`,
    make("span", "note", ` ${place.filter(Boolean).join(" · ")}`),
    found && make("span", "note excerpt", found)));
}

function drawList(found, state) {
  const last = Math.max(1, Math.ceil(found.length / PAGE));
  const page = Math.min(last, Math.max(1, parseInt(state.page, 10) || 1));
  const start = (page - 1) * PAGE;
  const shown = found.slice(start, start + PAGE);
  byId("list").replaceChildren(...shown.map((row) => entry(row, { ...state, ...CLOSED })));
  byId("count").textContent = (state.open ? "The linked consultation is not in this report. " : "")
    + (found.length ? `${start + 1} to ${start + shown.length} of ${found.length}` : "None match");
  byId("clear").hidden = [...form.elements].every(({ value }) => !value);
  // Not `disabled`, which would take the keyboard's focus away.
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    const possible = to >= 1 && to <= last;
    byId(id).setAttribute("aria-disabled", !possible);
    byId(id).onclick = () => possible && go({ ...CLOSED, page: to });
  }
}

// For each other arm, its consultation on this case: with the same patient and repeat if it has one.
function partnersOf(row) {
  const distance = (other) => 2 * (other.temperament !== row.temperament) + (other.repeat !== row.repeat);
  const partners = new Map();
  for (const other of rows.filter((each) => each.caseNumber === row.caseNumber && each.arm !== row.arm)) {
    if (!partners.has(other.arm) || distance(other) < distance(partners.get(other.arm))) partners.set(other.arm, other);
  }
  return partners;
}

async function readerOf(row, found, state) {
  const partners = partnersOf(row);
  const shown = [row, partners.get(state.beside)].filter(Boolean);
  const consultations = await Promise.all(shown.map(read));
  const at = found.indexOf(row);
  const step = (id, text, to) => at >= 0 && to && make("a", { id, href: addressOf({ ...state, ...keyOf(to) }) }, text);
  const list = addressOf({ ...state, ...CLOSED, page: at >= PAGE && Math.floor(at / PAGE) + 1 });
  const beside = make("select", { id: "beside", onchange: () => go({ beside: beside.value }) }, new Option("no other arm", ""),
    [...partners.values()].map(({ arm, verdict }) => new Option(`${arm}: ${verdict}`, arm, false, arm === state.beside)));
  const raw = make("input", { id: "raw", type: "checkbox", checked: !!state.raw, onchange: () => go({ raw: raw.checked && 1 }) });
  return [
    make("p", "controls", make("a", { id: "to-list", href: list }, "Back to the list"),
      step("earlier", "Previous", found[at - 1]), step("later", "Next", found[at + 1]),
      at >= 0 && make("span", "note", `${at + 1} of ${found.length}`)),
    make("h3", { tabIndex: -1 }, `Case ${row.id}`, row.truth && `: ${row.truth}`),
    make("div", "case", caseFacts(consultations[0])),
    make("p", "controls", partners.size && make("label", "", "Side by side with ", beside),
      make("label", "", raw, " Show Markdown as written")),
    make("div", "consultations", shown.map((each, n) => consultationOf(each, consultations[n], state.raw))),
  ];
}

function fillForm(state) {
  for (const field of form.elements) {
    const value = state[field.name] ?? "";
    // A value from another report's link is shown too, as it explains the empty list.
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    if (field.value !== value) field.value = value;
    if (field.options) field.parentNode.hidden = field.length === 1;
  }
}

async function draw() {
  const mine = ++drawing;
  const superseded = () => mine !== drawing;
  const state = stateOf();
  byId("transcripts").setAttribute("aria-busy", true);
  fillForm(state);
  const row = state.open && rows.find((each) => each.id === state.case
    && Object.entries(keyOf(each)).every(([name, value]) => value === (state[name] ?? "")));
  const found = await find(state, superseded);
  const reader = row ? await readerOf(row, found, state) : [];
  if (superseded()) return;
  const focused = document.activeElement?.id;
  byId("reader").replaceChildren(...reader);
  byId("reader").hidden = !row;
  byId("finder").hidden = !!row;
  if (row) lastRead = row; else drawList(found, state);
  if (focused) byId(focused)?.focus({ preventScroll: true });
  highlight(byId(row ? "reader" : "list"), state.search?.trim());
  byId("transcripts").setAttribute("aria-busy", false);
}

// After a link, Back or a reload: draw, and bring the eye and the keyboard to the result.
async function arrive() {
  const wasReading = !byId("reader").hidden;
  await draw();
  if (!location.hash.startsWith(PREFIX)) return;
  byId("transcripts").scrollIntoView();
  if (!byId("reader").hidden) {
    if (!byId("reader").contains(document.activeElement)) byId("reader").querySelector("h3").focus({ preventScroll: true });
  } else {
    ((wasReading && byId(`entry-${lastRead.index}`)) || byId("transcripts").querySelector("h2")).focus();
  }
}

function optionsOf(name) {
  const values = [...new Set(rows.flatMap((row) => row[name === "flag" ? "flags" : name]))].filter(Boolean).sort();
  if (name !== "flag") return values.map((value) => [name === "ending" ? spaced(value) : value, value]);
  return [["any flag", ANY_FLAG], ["no flag", NO_FLAG], ...values.map((kind) => [data.flags[kind], kind])];
}

for (const select of selects) {
  for (const option of [["all", ""], ...optionsOf(select.name)]) select.add(new Option(...option));
}

// Typing on in one search makes one step of the history.
let typing;
function apply({ target }) {
  clearTimeout(typing);
  const refined = target === form.elements.search && !!stateOf().search && !!target.value;
  go({ ...Object.fromEntries(new FormData(form)), ...CLOSED, page: "" }, refined);
}
form.addEventListener("input", (event) => {
  clearTimeout(typing);
  if (event.target.options) apply(event); else typing = setTimeout(apply, 300, event);
});
form.addEventListener("submit", (event) => { event.preventDefault(); apply({ target: form.elements.search }); });
document.addEventListener("click", ({ target }) => {
  if (location.hash.startsWith(PREFIX) && target.closest("a")?.hash === location.hash) arrive();
});
addEventListener("hashchange", () => { clearTimeout(typing); arrive(); });
arrive();
