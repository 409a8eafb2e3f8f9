// Finds the unit under the pointer. Names reach the page only as textContent.
"use strict";
const units = JSON.parse(document.getElementById("units").textContent);
const tip = document.getElementById("tip");

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

for (const panel of units.panels) {
  const figure = document.getElementById(panel.picture);
  panel.image = figure.querySelector("img");
  panel.mark = Object.assign(add(figure, "div"), { className: "mark", hidden: true });
}

// Places are in shares of the picture's width, from its top left corner.
function place(panel, unit) {
  const [from, to] = panel.span;
  return units.places[panel.places][unit].map((share, axis) => from[axis] + share * (to[axis] - from[axis]));
}

function unitAt(event) {
  const box = event.target.getBoundingClientRect();
  const x = (event.clientX - box.left) / box.width;
  const y = (event.clientY - box.top) / box.width;
  const panel = units.panels.find(
    ({ image, frame: [[left, top], [right, bottom]] }) =>
      image === event.target && left <= x && x <= right && top <= y && y <= bottom,
  );
  if (!panel) return null;
  let nearest = null;
  let least = panel.reach;
  for (let unit = 0; unit < units.coords.length; unit++) {
    const [across, down] = place(panel, unit);
    const distance = Math.hypot(across - x, down - y);
    if (distance < least) [nearest, least] = [unit, distance];
  }
  return nearest;
}

function describe(unit) {
  tip.replaceChildren();
  add(tip, "strong", `unit ${unit} at (${units.coords[unit].join(", ")})`);
  for (const section of [units.facts, units.features]) {
    const table = add(tip, "table");
    for (const [name, values] of section) {
      const row = add(table, "tr");
      add(row, "th", name);
      add(row, "td", values[unit]);
    }
  }
  if (units.more) add(tip, "div", `and ${units.more} more`);
}

function show(unit) {
  tip.hidden = unit === null;
  for (const panel of units.panels) {
    panel.mark.hidden = unit === null;
    if (unit === null) continue;
    const [left, top] = place(panel, unit).map((share) => `${share * panel.image.width}px`);
    Object.assign(panel.mark.style, { left, top });
  }
  if (unit !== null) describe(unit);
}

function point(event) {
  show(unitAt(event));
  const { clientWidth, clientHeight } = document.documentElement;
  const fits = event.clientX + 18 + tip.offsetWidth < clientWidth;
  tip.style.left = `${Math.max(0, event.clientX + (fits ? 18 : -18 - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 18, clientHeight - tip.offsetHeight))}px`;
}

document.addEventListener("pointermove", point);
document.addEventListener("pointerdown", point);
document.addEventListener("scroll", () => show(null));
