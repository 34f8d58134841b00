const [main, slider, template] = ["main", "input", "template"].map((tag) => document.querySelector(tag));
const [BOLD, ZONE] = [10, "#ffe146"];
const cards = new Map();

function draw({ canvas, shot, picture }) {
  if (!shot) return;
  const pen = canvas.getContext("2d");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const scale = Math.min(width / shot.width, height / shot.height);
  const [right, bottom] = [shot.width * scale, shot.height * scale];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(Math.round((width - right) / 2), Math.round((height - bottom) / 2));
  pen.fillStyle = "#14181d";
  picture ? pen.drawImage(picture, 0, 0, right, bottom) : pen.fillRect(0, 0, right, bottom);
  const trace = (points) => {
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x * scale, y * scale);
    pen.closePath();
  };
  pen.beginPath();
  pen.rect(0, 0, right, bottom);
  pen.clip();
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = ["#0f1216a0", ZONE, 2];
  for (const points of shot.ignored) trace(points), pen.fill();
  for (const { points } of shot.zones) trace(points), pen.stroke();
  const scaled = (box) => ({ ...box, xyxy: box.xyxy.map((at) => Math.round(at * scale)) });
  // Proposals take the objects' place once the slider asks for some.
  const [boxes, bold] = +slider.value ? [shot.proposals.slice(0, slider.value).map(scaled), BOLD] : [shot.objects.map(scaled), Infinity];
  const topLeft = (points) => points.reduce((best, point) => (point[0] + point[1] < best[0] + best[1] ? point : best));
  const zoneLabels = shot.zones.map(({ points, label }) => scaled({ xyxy: topLeft(points), colour: ZONE, label }));
  // The best box goes on last, so that it lies on top.
  for (const [rank, { xyxy: [x0, y0, x1, y1], colour }] of [...boxes.entries()].reverse()) {
    pen.strokeStyle = colour;
    pen.lineWidth = rank < bold ? 2 : 1;
    pen.strokeRect(x0, y0, x1 - x0, y1 - y0);
  }
  pen.font = "600 11px system-ui, sans-serif";
  const taken = [];
  for (const { xyxy: [x0, y0], colour, label } of [...boxes.slice(0, bold), ...zoneLabels]) {
    const length = pen.measureText(label).width + 8;
    const [x, y] = [Math.max(0, Math.min(x0 - 1, right - length)), y0 < 16 ? Math.max(0, y0) : y0 - 16];
    if (taken.some((other) => Math.abs(other.y - y) < 16 && x < other.x + other.length && other.x < x + length)) continue;
    taken.push({ x, y, length });
    pen.fillStyle = `color-mix(in srgb, ${colour} 65%, white)`;
    pen.fillRect(x, y, length, 16);
    pen.fillStyle = "#000";
    pen.fillText(label, x + 4, y + 12);
  }
}

function addCard(name) {
  const section = template.content.firstElementChild.cloneNode(true);
  const card = { section, canvas: section.querySelector("canvas") };
  const title = section.querySelector("h2");
  title.textContent = title.title = card.canvas.ariaLabel = name;
  card.canvas.onclick = () => (document.fullscreenElement ? document.exitFullscreen() : card.canvas.requestFullscreen());
  cards.set(name, card);
  main.append(section);
  new ResizeObserver(() => draw(card)).observe(card.canvas);
}

function showHealth({ endpoint, cameras }) {
  document.body.className = "";
  document.querySelector("#link").textContent = endpoint;
  const names = cameras.map((camera) => camera.name);
  for (const [name, card] of cards) if (!names.includes(name) && cards.delete(name)) card.section.remove();
  cameras.forEach(({ name, state, error, fps, age, drops, events }, place) => {
    if (!cards.has(name)) addCard(name);
    const { section, shot } = cards.get(name);
    section.className = state;
    section.style.order = place;
    const texts = {
      state,
      note: error ?? (shot && !shot.jpeg ? "No picture: publish with --previews" : ""),
      fps: fps?.toFixed(1) ?? "–",
      age: age == null ? "–" : age < 1 ? `${Math.round(1000 * age)} ms` : `${Math.round(age)} s`,
      drops: drops?.toLocaleString() ?? "–",
    };
    for (const [part, text] of Object.entries(texts)) section.querySelector(`.${part}`).textContent = text;
    showEvents(section.querySelector("ol"), events);
  });
}

function showEvents(list, events) {
  if (list.dataset.shown === (list.dataset.shown = JSON.stringify(events))) return;
  list.replaceChildren(...events.map(({ text, when, colour }) => {
    const [item, time] = ["li", "time"].map((tag) => document.createElement(tag));
    time.textContent = new Date(1000 * when).toLocaleTimeString();
    time.style.setProperty("--mark", colour);
    item.append(time, text);
    return item;
  }));
}

// While a picture decodes, newer shots replace one another, so that none waits in a queue.
async function showShot(shot) {
  const card = cards.get(shot.name);
  if (!card) return;
  card.next = shot;
  while (card.next && !card.busy) {
    [shot, card.next, card.busy] = [card.next, null, true];
    const picture = shot.jpeg && Object.assign(new Image(), { src: `data:image/jpeg;base64,${shot.jpeg}` });
    const decoded = picture && (await picture.decode().then(() => picture, () => null));
    draw(Object.assign(card, { shot, picture: decoded, busy: false }));
  }
}

slider.oninput = () => {
  document.querySelector("output").value = slider.value;
  cards.forEach(draw);
};
slider.oninput();
const events = new EventSource("events");
events.addEventListener("health", (event) => showHealth(JSON.parse(event.data)));
events.addEventListener("shot", (event) => showShot(JSON.parse(event.data)));
events.onerror = () => {
  document.body.className = "offline";
  document.querySelector("#link").textContent = "objectness view is not running";
};
