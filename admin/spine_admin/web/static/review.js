// The review page: ties the stage, the draft and the controls together.

import { Draft, post } from "./draft.js";
import { bent, draw, keyOf, moved, nearest, sameImage } from "./marks.js";
import { Stage } from "./stage.js";

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const on = (selector, type, act) => all(selector).forEach((e) => e.addEventListener(type, act));
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const desk = JSON.parse($("#desk").textContent);
const stage = new Stage($("#stage"), drawMarks);
const draft = new Draft(desk, update);
let view = desk.views[0];
let tool = null; // { landmark } or { structure, clicks } while something is being placed
let selected = null; // a landmark's name
let drag = null;
let trouble = null; // what went wrong with the last request, other than a preview
let sending = false;

const here = (mark) => sameImage(mark, view);
const naming = (of) => draft.marks.namings.find((n) => sameImage(n, of)) ?? of;
const isMarked = (of) =>
  [...draft.marks.landmarks, ...draft.marks.outlines].some((mark) => sameImage(mark, of));
const missing = () =>
  desk.landmarks.filter((name) => !draft.marks.landmarks.some((m) => here(m) && m.name === name));

function titleOf(of) {
  const { level, position } = naming(of);
  if (of.level && level) return of.title.replace(of.level, level);
  return level ?? (position === of.position ? of.title : `${of.title} (${position})`);
}

function attempt(work) {
  trouble = null;
  return work.catch((error) => (trouble = error.message)).finally(update);
}

// What is shown

function drawMarks() {
  if (!stage.layout) return;
  const { marks, preview } = draft;
  const clicks = tool?.clicks ?? [];
  const outlines = marks.outlines.filter((o) => !here(o) || o.structure !== tool?.structure);
  const { colours } = desk;
  draw(stage, { view, draft: { ...marks, outlines }, lines: preview.lines, colours, clicks, selected });
}

/** Replaces the children only if they differ, so that focus and an open list stay as they are. */
function fill(element, children) {
  if (element.innerHTML === children.map((child) => child.outerHTML).join("")) return;
  const hadFocus = element.matches(":has(:focus)");
  element.replaceChildren(...children);
  if (hadFocus) element.querySelector("[aria-current=true]")?.focus();
}

function listImages() {
  const numbered = [...desk.views.entries()];
  const counts = (each) => each.role !== "supporting" || draft.preview.shown?.some((v) => sameImage(v, each));
  const isTab = ([, each]) => each === view || (isMarked(each) && counts(each));
  const tab = ([value, each]) =>
    Object.assign(document.createElement("button"), {
      value,
      textContent: titleOf(each),
      ariaCurrent: String(each === view),
    });
  const others = numbered.filter((entry) => !isTab(entry));
  fill($("#tabs"), numbered.filter(isTab).map(tab));
  fill($("#others"), [new Option("Other images…", ""), ...others.map(([n, v]) => new Option(titleOf(v), n))]);
  $("#others").hidden = !others.length;
}

function hint() {
  if (!stage.layout) return trouble ? "" : "Loading the image…";
  if (tool?.landmark) return `Click the ${tool.landmark} corner. H skips it; Esc stops.`;
  if (tool) return `Click around the ${tool.structure.replaceAll("_", " ")}, then press Enter.`;
  return selected ?? "";
}

function update() {
  const { preview } = draft;
  const editable = view.role !== "overview" && Boolean(stage.layout);
  listImages();
  drawMarks();
  $("#stage").classList.toggle("placing", Boolean(tool));
  $("#hint").textContent = hint();
  if ($("#level")) {
    // Levels that were counted on an overview change together, by a shift.
    $("#level-field").hidden = view.role !== "measured" || (view.level && desk.views.some((v) => v.role === "overview"));
    $("#level").value = naming(view).level ?? "";
    $("#close").hidden = !(tool?.clicks?.length > 2);
  }
  $("#position-field").hidden = !view.position;
  $("#position").value = naming(view).position ?? "";
  if ($("#place")) {
    const names = missing();
    fill($("#place"), [new Option("Place a corner…", ""), ...names.map((name) => new Option(name))]);
    $("#place").value = tool?.landmark ?? "";
    $("#place").disabled = !editable || !names.length;
    $("#hide").disabled = !selected;
  }
  for (const button of all("[data-draw]")) {
    button.ariaPressed = String(button.dataset.draw === tool?.structure);
    button.disabled = !editable;
  }
  $("#clear").disabled = !editable || !isMarked(view);
  $("#undo").disabled = $("#revert").disabled = !draft.history.length;

  const problem = trouble ?? preview.problem;
  $("#problem").hidden = !problem;
  $("#problem").textContent = problem;
  $("#values").classList.toggle("stale", Boolean(preview.problem));
  $("#values").ariaBusy = String(!draft.isMeasured);
  if (!preview.problem) $("#values").innerHTML = preview.html; // the server's, and escaped there
  for (const heading of all("#values tbody th")) {
    heading.parentElement.classList.toggle("shown", heading.textContent === titleOf(view));
  }
  const ready = draft.isMeasured && !sending;
  $("[value=accepted]").disabled = !ready || preview.is_changed || !desk.isMeasured;
  $("[value=corrected]").disabled = !ready || !preview.is_changed || Boolean(preview.problem);
  $("[value=rejected]").disabled = sending || !desk.isMeasured;
}

function applyWindow() {
  stage.window($("#brightness").valueAsNumber, $("#contrast").valueAsNumber);
}

function show(next) {
  [view, tool, selected, drag] = [next, null, null, null];
  const query = new URLSearchParams({ image_uid: view.image_uid, ...(view.frame && { frame: view.frame }) });
  attempt(stage.load(`/studies/${desk.study}/review/pixels?${query}`).then(applyWindow));
  update();
}

// What a reader can do

function use(next) {
  [tool, selected] = [next, null];
  if (tool) stage.element.focus();
  update();
}

function move(from, { mark, index }, offset, narrow, remember) {
  const landmarks = from.landmarks.map((m) =>
    here(m) && m.name === mark ? { ...m, point: moved(stage, m.point, offset) } : m,
  );
  const outlines = from.outlines.map((o) =>
    here(o) && o.structure === mark ? { ...o, points: bent(stage, o.points, +index, offset, narrow) } : o,
  );
  draft.change({ landmarks, outlines }, remember);
}

function nextCorner() {
  const later = desk.landmarks.slice(desk.landmarks.indexOf(tool.landmark) + 1);
  const landmark = missing().find((name) => later.includes(name));
  use(landmark ? { landmark } : null);
}

function place(at) {
  const point = stage.toImage(at);
  if (tool.landmark) {
    const landmark = { ...keyOf(view), name: tool.landmark, point };
    draft.change({ landmarks: [...draft.marks.landmarks, landmark] });
    nextCorner();
  } else {
    tool.clicks.push(point);
    update();
  }
}

function closeOutline() {
  if (!(tool?.clicks?.length > 2)) return;
  const clicks = { ...keyOf(view), structure: tool.structure, points: tool.clicks };
  attempt(draft.ask({ clicks }).then(() => use(null)));
}

function hideCorner() {
  if (tool?.landmark) return nextCorner();
  const name = selected;
  selected = null;
  if (name) draft.change({ landmarks: draft.marks.landmarks.filter((m) => !here(m) || m.name !== name) });
}

function rename(names) {
  const others = draft.marks.namings.filter((n) => !here(n));
  const { level, position } = naming(view);
  draft.change({ namings: [...others, { ...keyOf(view), level, position, ...names }] });
}

function turnPage(steps) {
  const next = desk.views[desk.views.indexOf(view) + steps];
  if (next) show(next);
}

function resetView() {
  $("#brightness").value = $("#contrast").value = 0;
  applyWindow();
  stage.fit();
}

async function submit(verdict) {
  const form = $("#verdict");
  if (!form.reportValidity()) return;
  if (verdict === "rejected" && !confirm("Withdraw all of this result's values, in the PACS too?")) return;
  const fields = Object.fromEntries(new FormData(form));
  const body = { ...fields, verdict, run_id: desk.run, draft: verdict === "rejected" ? null : draft.marks };
  sending = true;
  update();
  await attempt(post(`/api/studies/${desk.study}/review`, body));
  sending = !trouble;
  if (trouble) return update();
  if (fields.reader) sessionStorage.reader = fields.reader;
  location.assign(`/studies/${desk.study}?done=review`);
}

// The pointer

on("#stage", "pointerdown", (event) => {
  if (!stage.layout) return;
  const start = stage.pointer(event);
  const { mark, index } = event.button === 0 ? event.target.dataset : {};
  const outline = draft.marks.outlines.find((o) => here(o) && o.structure === mark);
  const grip = mark && { mark, index: index ?? (outline && nearest(stage, outline.points, start)) };
  drag = { start, last: start, grip, from: draft.marks, button: event.button, far: false };
  stage.element.setPointerCapture(event.pointerId);
});

on("#stage", "pointermove", (event) => {
  if (!drag) return;
  const at = stage.pointer(event);
  const [whole, step] = [drag.start, drag.last].map(([x, y]) => [at[0] - x, at[1] - y]);
  if (!drag.far && Math.hypot(...whole) < 3) return; // a click, from a hand that is never still
  if (drag.grip) {
    move(drag.from, drag.grip, whole, event.altKey, !drag.far);
  } else if (drag.button === 2) {
    $("#contrast").valueAsNumber -= step[0];
    $("#brightness").valueAsNumber -= step[1];
    applyWindow();
  } else {
    stage.pan(...step);
  }
  [drag.last, drag.far] = [at, true];
});

on("#stage", "pointerup", () => {
  if (drag && tool && !drag.far && drag.button === 0) place(drag.start);
  drag = null;
});
on("#stage", "pointercancel", () => (drag = null));
on("#stage", "contextmenu", (event) => event.preventDefault());
on("#stage", "wheel", (event) => {
  event.preventDefault();
  if (stage.layout && !drag) stage.zoom(2 ** (-event.deltaY / 400), stage.pointer(event));
});

// The keyboard

on("#stage", "focusin", ({ target }) => {
  selected = desk.landmarks.includes(target.dataset.mark) ? target.dataset.mark : null;
  update();
});

let nudged = null; // a run of arrow keys on one handle is one step to undo
on("#stage", "keydown", (event) => {
  const { key, target } = event;
  if (!stage.layout || !(key in ARROWS || (tool && [" ", "Enter"].includes(key)))) return;
  event.preventDefault();
  if (key === " ") return place(stage.centre);
  if (key === "Enter") return closeOutline();
  const offset = ARROWS[key].map((unit) => unit * (event.shiftKey ? 10 : 2));
  if (!target.dataset.mark) return stage.pan(...offset.map((step) => -step * (tool ? 1 : 8)));
  const goesOn = nudged?.target === target && nudged.marks === draft.marks;
  move(draft.marks, target.dataset, offset, event.altKey, !goesOn);
  nudged = { target, marks: draft.marks };
});

addEventListener("keydown", (event) => {
  if (event.target.matches("select, input:not([type=range], [type=checkbox])")) return;
  const plain = {
    "+": () => $("#zoom-in").click(),
    "=": () => $("#zoom-in").click(),
    "-": () => $("#zoom-out").click(),
    0: () => $("#fit").click(),
    m: () => $("#show-marks").click(),
    h: hideCorner,
    delete: hideCorner,
    pageup: () => turnPage(-1),
    pagedown: () => turnPage(1),
  };
  const act = (event.ctrlKey || event.metaKey ? { z: undo } : plain)[event.key.toLowerCase()];
  if (event.key === "Escape") use(null);
  if (!act) return;
  event.preventDefault();
  act();
});

function undo() {
  if (!tool?.clicks?.pop()) draft.undo();
  update();
}

// The controls

on("#tabs", "click", ({ target }) => target.value && show(desk.views[target.value]));
on("#others", "change", ({ target }) => target.value && show(desk.views[target.value]));
on("#level", "change", ({ target }) => rename({ level: target.value || null }));
on("#position", "change", ({ target }) => rename({ position: target.value }));
on("#zoom-in", "click", () => stage.layout && stage.zoom(1.25));
on("#zoom-out", "click", () => stage.layout && stage.zoom(0.8));
on("#fit", "click", () => stage.layout && resetView());
on("#brightness, #contrast", "input", applyWindow);
on("#show-marks", "change", ({ target }) => $("#stage").classList.toggle("bare", !target.checked));
on("[data-draw]", "click", ({ target: { dataset } }) =>
  use(tool?.structure === dataset.draw ? null : { structure: dataset.draw, clicks: [] }),
);
on("#close", "click", closeOutline);
on("#place", "change", ({ target }) => use(target.value ? { landmark: target.value } : null));
on("#hide", "click", hideCorner);
on("#clear", "click", () => {
  const elsewhere = (marks) => marks.filter((mark) => !here(mark));
  draft.change({ landmarks: elsewhere(draft.marks.landmarks), outlines: elsewhere(draft.marks.outlines) });
});
on("[data-shift]", "click", ({ target }) => attempt(draft.ask({ shift: +target.dataset.shift })));
on("#undo", "click", undo);
on("#revert", "click", () => draft.change(desk.draft));
on("#verdict button", "click", ({ target }) => submit(target.value));
on("#verdict", "submit", (event) => event.preventDefault());
addEventListener("beforeunload", (event) => {
  if (draft.preview.is_changed && !sending) event.preventDefault();
});

$("[name=reader]")?.setAttribute("value", sessionStorage.reader ?? "");
show(desk.views.find((each) => each.role === "measured") ?? view);
draft.measure();
