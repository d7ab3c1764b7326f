// Results on the timeline and in the list. Whatever comes from the server is set as text.

export const byId = (id) => document.getElementById(id);

const REASONS = { damaged: "The sound is damaged", language: "Speech in another language", unclear: "The words are unclear" };
let shown = [];
let lanes = new Map();

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function setNumbers(target, numbers) {
  for (const [name, value] of Object.entries(numbers)) target.style.setProperty(`--${name}`, value);
}

function clock(seconds) {
  const whole = Math.round(seconds);
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const start = whole < 3600 ? Math.floor(whole / 60) : `${Math.floor(whole / 3600)}:${two((whole / 60) % 60)}`;
  return `${start}:${two(whole % 60)}`;
}

function placeOf(span) {
  return ["track", "channel"].filter((name) => span[name]).map((name) => `${name} ${span[name]}`).join(", ");
}

function lane(name) {
  if (!lanes.has(name)) {
    lanes.set(name, element("div", "lane", element("span", "now")));
    lanes.get(name).dataset.name = name;
    byId("timeline").replaceChildren(...[...lanes.keys()].sort().map((each) => lanes.get(each)));
  }
  return lanes.get(name);
}

function wordsOf(span) {
  if (span.reason) return [REASONS[span.reason] ?? span.reason];
  if (!span.words) return [span.text ?? "Speech"];
  return span.words.flatMap(({ word, categories }) => [
    categories ? Object.assign(element("mark", "", word), { title: categories.join(", ") }) : word,
    " ",
  ]);
}

function detailsOf(span) {
  const detected = span.detected ?? [];
  const scores = span.toxic || detected.length ? Object.entries(span.categories ?? {}) : [];
  return [
    ...(placeOf(span) ? [element("span", "", placeOf(span))] : []),
    ...(span.banned ? [element("span", "detected", `policy: ${span.banned.join(", ")}`)] : []),
    ...(span.moments ?? []).map(({ start }) => element("span", "detected", `heard at ${clock(start)}`)),
    ...scores
      .sort((one, other) => other[1] - one[1])
      .map(([name, score]) =>
        element("span", detected.includes(name) ? "detected" : "", `${name.replaceAll("_", " ")} ${score.toFixed(2)}`),
      ),
  ];
}

function play(span) {
  const player = byId("player");
  if (byId("tools").hidden || player.hidden) return;
  player.currentTime = span.start;
  player.play().catch(() => {});
}

export function add(span) {
  const kind = `${span.reason ? "unchecked" : span.toxic ? "toxic" : "ok"}${span.early ? " early" : ""}`;
  const time = element("button", "time", `${clock(span.start)}–${clock(span.end)}`);
  const score = span.reason ? "unchecked" : `${span.toxic ? "toxic" : "ok"} ${span.score.toFixed(2)}`;
  const row = element("li", kind, time, element("span", "words", ...wordsOf(span)), element("span", "score", score));
  const details = detailsOf(span);
  if (details.length) row.append(element("span", "categories", ...details));
  const bar = Object.assign(element("span", `bar ${kind}`), { title: span.text ?? span.reason ?? "" });
  setNumbers(bar, { start: span.start, end: span.end, score: span.score ?? 0 });
  time.onclick = () => play(span);
  bar.onclick = () => {
    time.focus();
    play(span);
  };
  lane(placeOf(span)).append(bar);
  // A stream may give an unchecked stretch after the words that follow it.
  const place = shown.findLastIndex((each) => each.span.start <= span.start) + 1;
  byId("spans").insertBefore(row, shown[place]?.row ?? null);
  shown.splice(place, 0, { span, row, bar });
}

// In a stream, a span takes the place of the early looks that it overlaps, and a segment of those that it holds.
export function revise(span) {
  shown = shown.filter(({ span: old, row, bar }) => {
    const overlaps = old.start < span.end && span.start < old.end;
    const isHeld = !span.early && !span.reason && !old.reason && span.start <= old.start && old.end <= span.end;
    const isReplaced = (old.early && overlaps) || isHeld;
    if (isReplaced) for (const each of [row, bar]) each.remove();
    return !isReplaced;
  });
  add(span);
}

export function showTime(now, length) {
  setNumbers(byId("timeline"), { now, length });
  byId("axis").replaceChildren(...[0, length / 2, length].map((each) => element("span", "", clock(each))));
}

// With no verdict, as in a stream, any flag makes it toxic.
export function summarise(verdict) {
  const segments = shown.filter(({ span }) => !span.reason);
  const flags = segments.filter(({ span }) => span.toxic).length;
  const unchecked = shown.length - segments.length;
  verdict ??= flags ? "toxic" : unchecked ? "review" : "ok";
  Object.assign(byId("verdict"), { textContent: verdict, className: `verdict ${verdict}` });
  const count = `${flags} of ${segments.length} segment${segments.length === 1 ? "" : "s"} flagged`;
  byId("summary").textContent = (segments.length ? count : "no speech") + (unchecked ? `, ${unchecked} unchecked` : "");
  if (!lanes.size) lane("");
  return `${verdict}: ${byId("summary").textContent}`;
}

export function begin(name, threshold) {
  [shown, lanes] = [[], new Map()];
  for (const id of ["timeline", "spans"]) byId(id).replaceChildren();
  setNumbers(byId("timeline"), { threshold });
  byId("name").textContent = name;
  byId("result").hidden = false;
}
