// Plays the frames of a film. Each is [step, return so far, [[classes, path, width], …]].
"use strict";

(() => {
  const [player, moving, play, slider, counter] = ["player", "moving", "play", "frame", "counter"]
    .map((id) => document.getElementById(id));
  const frames = JSON.parse(player.dataset.frames);
  let timer = null;

  function path([classes, data, width]) {
    const made = document.createElementNS(moving.namespaceURI, "path");
    made.setAttribute("class", classes);
    made.setAttribute("d", data);
    made.setAttribute("stroke-width", width);
    return made;
  }

  function show(index) {
    const [step, reward, shapes] = frames[index];
    moving.replaceChildren(...shapes.map(path));
    slider.value = index;
    counter.textContent = `Step ${step} · return ${reward.toLocaleString("en").replace("-", "−")}`;
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }

  function start() {
    const atEnd = () => slider.valueAsNumber === frames.length - 1;
    if (atEnd()) show(0);
    const advance = () => (atEnd() ? pause() : show(slider.valueAsNumber + 1));
    timer = setInterval(advance, 1000 * player.dataset.seconds);
    play.textContent = "Pause";
  }

  play.addEventListener("click", () => (timer ? pause() : start()));
  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
  player.querySelector(".controls").hidden = false;
  show(0);
  if (!matchMedia("(prefers-reduced-motion: reduce)").matches) start();
})();
