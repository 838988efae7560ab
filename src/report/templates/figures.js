// What every figure gets: buttons that save it, and the names of its marks by touch and by keyboard.

function saveFigure(svg, name, ending) {
  const copy = svg.cloneNode(true);
  copy.querySelector(".named")?.classList.remove("named");
  const text = new XMLSerializer().serializeToString(copy);
  if (ending === "svg") return save(`${name}.svg`, new Blob([text], { type: "image/svg+xml" }));
  const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  image.decode().then(() => {
    const canvas = make("canvas", { width: 3 * image.naturalWidth, height: 3 * image.naturalHeight });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    canvas.toBlob((blob) => save(`${name}.png`, blob));
  });
}

function equip(figure) {
  const [svg, output] = [() => figure.querySelector("svg"), make("output")];
  const name = () => figure.dataset.name ?? figure.querySelector("h3").textContent.toLowerCase().replace(/\W+/g, "-");
  const saver = (ending) => {
    return make("button", { onclick: () => saveFigure(svg(), name(), ending) }, `Save ${ending.toUpperCase()}`);
  };
  figure.querySelector("figcaption").before(make("div", { className: "bar tools" }, saver("svg"), saver("png"), output));

  const marks = () => [...figure.querySelectorAll("svg g > title")].map((title) => title.parentNode);
  function point(mark) {
    figure.querySelector(".named")?.classList.remove("named");
    mark?.classList.add("named");
    output.value = mark?.querySelector("title").textContent ?? "";
  }
  figure.addEventListener("pointerover", (event) => {
    const mark = event.target.closest("svg g");
    if (mark?.querySelector(":scope > title")) point(mark);
  });
  const area = figure.querySelector(".scroll, #drawing");
  if (!marks().length && area.id !== "drawing") return;
  Object.assign(area, { tabIndex: 0, role: "group", ariaLabel: "The left and right arrow keys name the samples" });
  area.addEventListener("keydown", (event) => {
    const [step, all] = [{ ArrowRight: 1, ArrowLeft: -1 }[event.key], marks()];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const current = all.indexOf(figure.querySelector(".named"));
    point(all.at((current < 0 ? Math.min(step, 0) : current + step) % all.length));
  });
}
