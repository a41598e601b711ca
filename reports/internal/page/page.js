"use strict";

/**
 * Appends an element that holds text, never markup.
 * @param {Element} parent
 * @param {string} tag
 * @param {string} text
 */
function append(parent, tag, text) {
  parent.appendChild(document.createElement(tag)).textContent = text;
}

/**
 * Shows a step in full.
 * @param {HTMLElement} inspector
 * @param {HTMLElement} step
 */
function inspect(inspector, step) {
  const data = step.dataset;
  const textOf = (/** @type {string} */ selector) => Array.from(step.querySelectorAll(selector), (e) => e.textContent).join("\n");
  inspector.replaceChildren();
  append(inspector, "h3", [`Step ${data.n}`, data.actor].filter(Boolean).join(" · "));
  append(inspector, "p", data.where);
  const fields = [
    [step.classList.contains("sql") ? "SQL" : "What", data.source || textOf("code")],
    ["Parameters", data.params],
    ["Result", [data.result, textOf("em, ins")].filter(Boolean).join("\n")],
    ["Fault", textOf("strong")],
    ["The consumer's log, up to here", data.log],
  ];
  for (const [title, text] of fields) {
    if (text) {
      append(inspector, "h4", title);
      append(inspector, "pre", text);
    }
  }
}

/**
 * Makes a timeline one tab stop, inside which keys move the selection.
 * @param {HTMLElement} timeline
 */
function activate(timeline) {
  const lanes = timeline.querySelector(".lanes");
  const inspector = timeline.querySelector(".inspector");
  const steps = Array.from(lanes.querySelectorAll(".step"));
  const notable = steps.filter((step) => step.matches(".faulted, .involved"));
  let current = lanes.querySelector(".faulted") || notable[0] || steps[0];

  const select = (/** @type {HTMLElement} */ step) => {
    current.tabIndex = -1;
    current.removeAttribute("aria-current");
    current = step;
    current.tabIndex = 0;
    current.setAttribute("aria-current", "step");
    inspect(inspector, step);
  };
  for (const step of steps) step.tabIndex = -1;
  select(current);
  inspector.hidden = timeline.querySelector(".keys").hidden = false;
  if (lanes.classList.contains("long")) {
    lanes.scrollTop = current.getBoundingClientRect().top - lanes.getBoundingClientRect().top - lanes.clientHeight / 2;
  }

  lanes.addEventListener("click", (event) => {
    const step = event.target.closest(".step");
    if (step) {
      select(step);
      step.focus({ preventScroll: true });
    }
  });
  lanes.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const at = current.dataset.n - 1;
    const by = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity }[event.key];
    let next = by && steps[Math.max(0, Math.min(steps.length - 1, at + by))];
    if (event.key.toLowerCase() === "f") next = notable.find((step) => step.dataset.n - 1 > at) || notable[0];
    if (next) {
      event.preventDefault();
      select(next);
      next.focus();
    }
  });
}

/** Opens the strategy that the address points at. */
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.querySelectorAll(".timeline").forEach(activate);
addEventListener("hashchange", reveal);
reveal();
