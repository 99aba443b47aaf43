// Conveniences. Every page but the review works without them.

addEventListener("keydown", (event) => {
  const search = document.querySelector("#find");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("click", async (event) => {
  const { target } = event;
  if (target.matches("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  } else if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent);
    target.textContent = "Copied";
  }
});

// Offer only the levels that the chosen measurement has.
const cohort = document.querySelector("[data-levels]");
if (cohort) {
  const levels = JSON.parse(cohort.dataset.levels);
  const { name, level } = cohort.elements;
  const narrow = () => {
    const offered = ["", "none", ...(levels[name.value] ?? Object.values(levels).flat())];
    for (const option of level.options) option.hidden = !offered.includes(option.value);
  };
  narrow();
  name.addEventListener("change", () => {
    narrow();
    if (level.selectedOptions[0].hidden) level.value = "";
  });
}

// Keep a live page current, but never change it under someone who is working in it.
const main = () => document.querySelector("main");
const inUse = () =>
  document.hidden ||
  !getSelection().isCollapsed ||
  main().querySelector(":focus-visible, :popover-open");

async function refreshed() {
  const response = await fetch(location.href, { redirect: "error" }).catch(() => null);
  const page = new DOMParser().parseFromString(response?.ok ? await response.text() : "", "text/html");
  return page.querySelector("main");
}

let shown = main().outerHTML;
while (main().dataset.refreshSeconds) {
  await new Promise((resume) => setTimeout(resume, 1000 * main().dataset.refreshSeconds));
  if (inUse()) continue;
  const fresh = await refreshed();
  document.querySelector("#stale").hidden = Boolean(fresh);
  if (!fresh || fresh.outerHTML === shown || inUse()) continue;
  shown = fresh.outerHTML;
  for (const { id } of main().querySelectorAll("details[open]")) {
    fresh.querySelector(`#${id}`)?.setAttribute("open", "");
  }
  main().replaceWith(fresh);
}
