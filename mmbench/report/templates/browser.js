// Every text is set as textContent: none of it is ever read as markup.
const data = JSON.parse(document.getElementById("talks").textContent);
const PAGE = 25;
const rows = data.rows.map(([arm, id, temperament, repeat, truth, answer, verdict, flags], index) => (
  { arm: data.arms[arm], id, temperament, repeat, truth, answer, verdict, flags, index }
));
const form = document.getElementById("filters");
const [previous, next] = document.querySelectorAll("#pages button");
const chunks = new Map();
let page = 0;

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

async function talkOf(index) {
  const number = Math.floor(index / data.chunkSize);
  if (!chunks.has(number)) {
    const bytes = Uint8Array.from(atob(data.chunks[number]), (char) => char.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    chunks.set(number, new Response(stream).json());
  }
  return (await chunks.get(number))[index % data.chunkSize];
}

const fact = (name, text, className = "") => text && make("p", className, make("b", "", `${name}: `), text);

function ratingText({ scores, diagnoses, failure, detail }) {
  if (failure) return `not measured (${detail})`;
  const listed = Object.entries(scores).map(([id, score]) => `${data.criteria[id] ?? id} ${score}`);
  return listed.join(", ") || diagnoses.join("; ") || "no diagnosis";
}

function transcript(talk) {
  const flagsAt = (turn) => talk.flags.filter(([, at]) => at === turn)
    .map(([kind]) => make("p", "warning", data.flags[kind]));
  const photo = data.photos[talk.caseHash];
  const cues = talk.cues.map(([name, p]) => (p === null ? name : `${name} (${Math.round(100 * p)}%)`));
  const filed = talk.conclusion;
  return make("div", "talk",
    photo && Object.assign(make("img", "photo"), { src: photo, alt: "The patient's photo" }),
    ...flagsAt(null),
    fact("The patient knew", talk.complaints.join(" · ")),
    fact("Cues", cues.join(", ")),
    ...talk.turns.map(([speaker, text, rationale, reasoning, cutOff], turn) => make("div", `turn ${speaker}`,
      fact("Private reasoning", reasoning, "private"),
      fact("Private notes", rationale, "private"),
      fact(speaker[0].toUpperCase() + speaker.slice(1), cutOff ? `${text} [cut off]` : text),
      ...flagsAt(turn))),
    fact("Ending", [talk.ending, talk.detail].filter(Boolean).join(": ")),
    filed && fact("Filed", filed.diagnoses.join("; ") || `nothing ${filed.failure}`),
    filed && fact("Private reasoning", filed.reasoning, "private"),
    ...talk.ratings.map((rating) => fact(`${rating.assessor}, ${rating.task}`, ratingText(rating))));
}

function entry(row) {
  const place = [row.arm, `case ${row.id}`, row.temperament, row.repeat && `repeat ${row.repeat + 1}`];
  const node = make("details", "", make("summary", "",
    make("span", `tag ${row.verdict.replace(" ", "-")}`, row.verdict),
    row.flags && make("span", "tag flagged", "flagged"),
    make("b", "", row.truth),
    row.verdict === "wrong" && ` taken for ${row.answer || "nothing"}`,
    make("span", "note", ` ${place.filter(Boolean).join(" · ")}`)));
  node.addEventListener("toggle", async () => node.append(transcript(await talkOf(row.index))), { once: true });
  return node;
}

function show() {
  const chosen = form.elements;
  const found = rows.filter((row) => (
    ["arm", "truth", "temperament"].every((name) => !chosen[name].value || row[name] === chosen[name].value)
    && (!chosen.wrong.checked || row.verdict === "wrong")
    && (!chosen.flagged.checked || row.flags)
  ));
  const shown = found.slice(page * PAGE, (page + 1) * PAGE);
  document.getElementById("list").replaceChildren(...shown.map(entry));
  document.getElementById("count").textContent = found.length
    ? `${page * PAGE + 1} to ${page * PAGE + shown.length} of ${found.length}` : "None match";
  previous.disabled = page === 0;
  next.disabled = (page + 1) * PAGE >= found.length;
}

for (const name of ["arm", "truth", "temperament"]) {
  const values = [...new Set(rows.map((row) => row[name]))].filter(Boolean).sort();
  form.elements[name].append(...values.map((value) => new Option(value, value)));
}
form.addEventListener("change", () => { page = 0; show(); });
previous.addEventListener("click", () => { page -= 1; show(); });
next.addEventListener("click", () => { page += 1; show(); });
show();
