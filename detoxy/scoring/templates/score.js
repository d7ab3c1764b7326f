const audio = document.querySelector("audio");
const playing = document.getElementById("playing");
let current = null;

function nameOf(recording) {
  return recording.querySelector(".name").textContent;
}

function addressOf(recording) {
  const sound = recording.querySelector(".sound");
  if (!sound) return recording.dataset.link ?? "";
  const text = atob(sound.textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return URL.createObjectURL(new Blob([bytes], { type: "audio/mpeg" }));
}

// There is one player, and a recording is unpacked only when it is chosen.
function choose(recording) {
  if (recording === current) return;
  current?.classList.remove("current");
  current?.querySelectorAll(".heard").forEach((row) => row.classList.remove("heard"));
  URL.revokeObjectURL(audio.src);
  current = recording;
  recording.classList.add("current");
  playing.textContent = nameOf(recording);
  audio.src = addressOf(recording);
}

function play(recording, time) {
  choose(recording);
  audio.currentTime = time;
  // A failure is reported by the error event.
  audio.play().catch(() => {});
}

document.querySelector("main").addEventListener("click", ({ target, clientX }) => {
  const recording = target.closest(".recording");
  if (target.matches("button, .bar.toxic")) {
    play(recording, Number(target.closest("[data-start]").dataset.start));
  } else if (target.closest(".timeline")) {
    const box = target.closest(".timeline").getBoundingClientRect();
    play(recording, ((clientX - box.left) / box.width) * recording.dataset.duration);
  }
});

audio.addEventListener("timeupdate", () => {
  const time = audio.currentTime;
  current.style.setProperty("--played", `${Math.min(time / current.dataset.duration, 1) * 100}%`);
  for (const row of current.querySelectorAll("li")) {
    row.classList.toggle("heard", row.dataset.start <= time && time < row.dataset.end);
  }
});

audio.addEventListener("error", () => {
  playing.textContent = `${nameOf(current)} is not in this page, and its file cannot be played from here.`;
});

const first = document.querySelector(".recording");
if (first) choose(first);
