// Sends the form to the server, and shows the sheet that comes back.

const EARTH_RADIUS_M = 6371008.8;
const byId = (id) => document.getElementById(id);
const form = byId("question");
const sheet = byId("sheet");
const all = (selector) => [...form.querySelectorAll(selector)];
const filled = (inputs, key) =>
  Object.fromEntries(inputs.filter((i) => i.value.trim()).map((i) => [key(i), i.value.trim()]));

const judged = new Map(); // From a sale's id to "pin" or "exclude".
let shown = null; // The answer on the sheet.
let sent = null; // The latest question, as JSON.
let requests = 0;

function question() {
  const sales = (action) => [...judged.keys()].filter((sale) => judged.get(sale) === action);
  return {
    ...filled(all("[name]"), (input) => input.name),
    attributes: filled(all("[data-attribute]"), (input) => input.dataset.attribute),
    match: all("[data-match]:checked").map((box) => box.dataset.match),
    exclude: sales("exclude"),
    [byId("only-pinned").checked ? "own" : "pin"]: sales("pin"),
  };
}

async function post(route, body) {
  // A page opened as user:token@host may not fetch addresses that repeat those.
  const address = new URL(route, location.origin + location.pathname);
  const headers = { "Content-Type": "application/json" };
  const reply = await fetch(address, { method: "POST", headers, body }).catch(() => null);
  if (!reply) return { error: "The server cannot be reached. Check that it is still running." };
  return reply.json().catch(() => ({ error: `The server answered with status ${reply.status}.` }));
}

// Only a sheet that answers the form as it stands may be printed or saved.
function allowFiling(allowed) {
  byId("print").disabled = byId("save").disabled = !allowed;
}

async function value() {
  const request = ++requests;
  sent = JSON.stringify(question());
  listJudged();
  allowFiling(false);
  sheet.setAttribute("aria-busy", "true");
  const reply = await post("review", sent);
  if (request !== requests) return;
  byId("problem").textContent = reply.error ?? "";
  sheet.classList.toggle("stale", !!reply.error);
  allowFiling(!reply.error);
  if (reply.error) byId("now").textContent = byId("moved").textContent = "";
  else show(reply);
  sheet.setAttribute("aria-busy", "false");
}

function show({ answer, html }) {
  sheet.innerHTML = html; // The server has escaped it, and the page's policy runs no inline script.
  const change = shown?.value && answer.value ? answer.value / shown.value - 1 : 0;
  const percent = { style: "percent", minimumFractionDigits: 2, signDisplay: "always" };
  const before = sheet.dataset.value;
  byId("now").textContent = sheet.dataset.value = byId("value").textContent;
  byId("moved").textContent = change ? `${change.toLocaleString("en", percent)} from ${before}` : "";
  for (const input of all("[data-attribute]")) {
    input.placeholder = answer.subject.attributes[input.dataset.attribute] ?? "";
  }
  for (const name of ["lat", "lon"]) form.elements[name].placeholder = answer.subject[name];
  form.elements.parcel.placeholder = answer.subject.parcel_id ?? "";
  shown = answer;
}

function listJudged() {
  const items = [...judged].map(([sale, action]) => {
    const [item, button] = ["li", "button"].map((tag) => document.createElement(tag));
    Object.assign(button, { type: "button", textContent: "Undo", ariaLabel: `Undo ${sale}` });
    Object.assign(button.dataset, { action: "release", sale });
    item.append(`${action === "pin" ? "Pinned" : "Excluded"} ${sale}`, button);
    return item;
  });
  byId("judged").replaceChildren(...items);
}

// What was said of one property must not carry over to the next.
function forgetSubject() {
  for (const input of all("[data-attribute]")) input.value = "";
  judged.clear();
  listJudged();
  allowFiling(false);
  shown = null;
}

// The inverse of the maps' azimuthal equidistant projection.
function clickedPoint(map, event) {
  const box = map.getBoundingClientRect();
  const east = (event.clientX - box.left) / box.width - 0.5;
  const north = 0.5 - (event.clientY - box.top) / box.height;
  const arc = (Math.hypot(east, north) * map.dataset.sideM) / EARTH_RADIUS_M;
  const bearing = Math.atan2(east, north);
  const { sin, cos, asin, atan2, PI } = Math;
  const from = (map.dataset.lat * PI) / 180;
  const lat = asin(sin(from) * cos(arc) + cos(from) * sin(arc) * cos(bearing));
  const turn = atan2(sin(bearing) * sin(arc) * cos(from), cos(arc) - sin(from) * sin(lat));
  const lon = ((Number(map.dataset.lon) + (turn * 180) / PI + 540) % 360) - 180;
  return { lat: ((lat * 180) / PI).toFixed(6), lon: lon.toFixed(6) };
}

async function save() {
  const reply = await post("review/report", JSON.stringify(shown.question));
  if (reply.error) byId("problem").textContent = reply.error;
  else if (reply.answer.build !== shown.build) {
    await value();
    byId("problem").textContent = "The index has been rebuilt. Check the new value, then save.";
  } else {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([reply.html], { type: "text/html" }));
    link.download = `valuation-${shown.subject.parcel_id ?? "point"}.html`;
    link.click();
    URL.revokeObjectURL(link.href);
  }
}

document.addEventListener("click", (event) => {
  const { action, sale } = event.target.dataset;
  const map = event.target.closest(".map");
  if (map) {
    forgetSubject();
    for (const [name, text] of Object.entries({ parcel: "", ...clickedPoint(map, event) })) {
      form.elements[name].value = text;
    }
  } else if (action === "release") judged.delete(sale);
  else if (action) judged.set(sale, action);
  if (map || action) value();
});

form.addEventListener("change", ({ target }) => {
  const { parcel, lat, lon } = form.elements;
  if (target === parcel && parcel.value) lat.value = lon.value = "";
  if ([lat, lon].includes(target) && target.value) parcel.value = "";
  if ([parcel, lat, lon].includes(target) && shown) forgetSubject();
  if (target.id === "pin-id" && target.value.trim()) {
    judged.set(target.value.trim(), "pin");
    target.value = "";
  }
  if (parcel.value || (lat.value && lon.value)) value();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  // Enter also fires a change, which has sent this question already.
  if (sheet.ariaBusy !== "true" || sent !== JSON.stringify(question())) value();
});

byId("print").addEventListener("click", () => print());
byId("save").addEventListener("click", save);
