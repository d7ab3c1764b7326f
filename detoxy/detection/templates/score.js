const audio = document.querySelector("audio");
const playing = document.getElementById("playing");
let current = null;
let currentSound = null;

function nameOf(recording) {
  return recording.querySelector(".name").textContent;
}

function addressOf(sound) {
  if (sound.dataset.link) return sound.dataset.link;
  const text = atob(sound.textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return URL.createObjectURL(new Blob([bytes], { type: "audio/mpeg" }));
}

// There is one player, and a sound track is unpacked only when it is chosen.
function choose(sound) {
  if (sound === currentSound) return;
  current?.classList.remove("current");
  current?.querySelectorAll("li.playing").forEach((row) => row.classList.remove("playing"));
  URL.revokeObjectURL(audio.src);
  [current, currentSound] = [sound.closest(".recording"), sound];
  current.classList.add("current");
  playing.textContent = nameOf(current);
  audio.src = addressOf(sound);
}

function play(target, time) {
  const { track } = target.closest("[data-track]").dataset;
  choose(target.closest(".recording").querySelector(`.sound[data-track="${track}"]`));
  audio.currentTime = time;
  // A failure is reported by the error event.
  audio.play().catch(() => {});
}

document.querySelector("main").addEventListener("click", ({ target, clientX }) => {
  const { offset, duration } = target.closest(".recording")?.dataset ?? {};
  if (target.matches("button, .bar.toxic, .bar.unchecked")) {
    play(target, target.closest("[data-start]").dataset.start - offset);
  } else if (target.closest(".timeline")) {
    const box = target.closest(".timeline").getBoundingClientRect();
    play(target, ((clientX - box.left) / box.width) * duration);
  }
});

audio.addEventListener("timeupdate", () => {
  current.style.setProperty("--played", `${Math.min(audio.currentTime / current.dataset.duration, 1) * 100}%`);
  const time = audio.currentTime + Number(current.dataset.offset);
  for (const row of current.querySelectorAll("li")) {
    const { start, end, track } = row.dataset;
    row.classList.toggle("playing", track === currentSound.dataset.track && start <= time && time < end);
  }
});

audio.addEventListener("error", () => {
  playing.textContent = `The sound of ${nameOf(current)} is not in this page, and was not found beside it.`;
});

const first = document.querySelector(".sound");
if (first) choose(first);
