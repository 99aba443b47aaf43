// A draft's marks as SVG over the stage, and how they give way to a hand.

const HANDLES = 12; // of an outline, for the keyboard; a pointer may take it anywhere
const CORNER = "#40d0ff";

export const sameImage = (a, b) => a.image_uid === b.image_uid && a.frame === b.frame;
export const keyOf = ({ image_uid, frame }) => ({ image_uid, frame });

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

/** Handles carry `data-mark`, a landmark's name or a structure, and for outlines `data-index`. */
export function draw(stage, { view, draft, lines, colours, clicks, selected }) {
  const svg = stage.element.querySelector("svg");
  const here = (marks) => marks.filter((mark) => sameImage(mark, view));
  const path = (points) => points.map((point) => stage.toScreen(point)).join(" ");
  const dot = (point, attributes) => {
    const [cx, cy] = stage.toScreen(point);
    return shape("circle", { cx, cy, r: 3.5, ...attributes });
  };
  const handle = (point, fill, mark, label, more = {}) =>
    dot(point, {
      fill,
      class: mark === selected ? "handle selected" : "handle",
      tabindex: 0,
      role: "button",
      "aria-label": label,
      "data-mark": mark,
      ...more,
    });

  const shapes = here(lines).map(({ points, colour }) =>
    shape("polyline", { class: "chord", points: path(points), stroke: colour }),
  );
  for (const { structure, points } of here(draft.outlines)) {
    shapes.push(
      shape("polygon", { class: "outline", points: path(points), stroke: colours[structure] }),
      shape("polygon", { class: "grip", points: path(points), "data-mark": structure }),
    );
    const count = Math.min(HANDLES, points.length);
    for (let n = 0; n < count; n++) {
      const index = Math.floor((n * points.length) / count);
      const label = `${structure.replaceAll("_", " ")} outline, point ${n + 1}`;
      shapes.push(handle(points[index], colours[structure], structure, label, { "data-index": index }));
    }
  }
  const landmarks = here(draft.landmarks);
  for (const [name, group] of Map.groupBy(landmarks, (mark) => mark.name.split(" ")[0])) {
    const places = group.map((mark) => stage.toScreen(mark.point));
    const [x, y] = [0, 1].map((axis) => places.reduce((sum, p) => sum + p[axis], 0) / places.length);
    // Two corners are one endplate, and the name belongs on the bone beyond it.
    const beyond = group.length > 2 ? 0 : group[0].name.includes("lower") ? -20 : 20;
    shapes.push(shape("text", { x, y: view.role === "overview" ? y : y + beyond }, name));
  }
  if (view.role !== "overview") {
    shapes.push(...landmarks.map(({ name, point }) => handle(point, CORNER, name, name)));
  }
  shapes.push(shape("polyline", { class: "outline", points: path(clicks), stroke: "#fff" }));
  shapes.push(...clicks.map((point) => dot(point, { fill: "#fff" })));
  shapes.push(shape("path", { class: "cross", d: `M${stage.centre} m-12,0 h24 m-12,-12 v24` }));

  // Elements are kept where they can be, so that focus and hover survive a redrawing.
  const identity = (element) => `${element.tagName} ${element.getAttribute("aria-label")}`;
  const old = [...svg.children];
  if (old.map(identity).join() !== shapes.map(identity).join()) {
    const focused = svg.contains(document.activeElement) && identity(document.activeElement);
    svg.replaceChildren(...shapes);
    if (focused) (shapes.find((s) => identity(s) === focused) ?? stage.element).focus();
    return;
  }
  shapes.forEach((fresh, n) => {
    for (const { name, value } of fresh.attributes) old[n].setAttribute(name, value);
    old[n].textContent = fresh.textContent;
  });
}

export function nearest(stage, points, [x, y]) {
  const distances = points.map((point) => {
    const [px, py] = stage.toScreen(point);
    return Math.hypot(px - x, py - y);
  });
  return distances.indexOf(Math.min(...distances));
}

export function moved(stage, point, [dx, dy], share = 1) {
  const [x, y] = stage.toScreen(point);
  return stage.toImage([x + share * dx, y + share * dy]);
}

/** The outline with one point moved on screen, and its neighbours less the further off they are. */
export function bent(stage, points, index, offset, narrow) {
  const reach = Math.max(points.length / (narrow ? 18 : 6), 1);
  return points.map((point, n) => {
    const away = Math.min(Math.abs(n - index), points.length - Math.abs(n - index));
    const share = (1 + Math.cos((Math.PI * away) / reach)) / 2;
    return away < reach ? moved(stage, point, offset, share) : point;
  });
}
