// Light or dark: the system's, until the switch says otherwise.
import { h, svg } from "./dom.js";
import { remembered } from "./storage.js";

const N_SERIES = 10;

const chosen = remembered("theme");
const system = matchMedia("(prefers-color-scheme: dark)");
const resolved = new Map();

export const series = (index) => `series-${index % N_SERIES}`;

// One of the style sheet's colours, in a form that a canvas takes.
export function colour(name) {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(h("span"));
    probe.style.color = `var(--${name})`;
    resolved.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(name);
}

export function themeSwitch() {
  const ofSystem = () => (system.matches ? "dark" : "light");
  const current = () => chosen.get() ?? ofSystem();
  const button = h("button.quiet.icon", { "aria-label": "Dark theme", title: "Light or dark", onclick: flip }, [
    svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, [
      svg("circle", { cx: 10, cy: 10, r: 7, fill: "none", stroke: "currentColor", "stroke-width": 1.6 }),
      svg("path", { d: "M10 3a7 7 0 0 1 0 14z", fill: "currentColor" }),
    ]),
  ]);

  function flip() {
    const next = current() === "dark" ? "light" : "dark";
    chosen.set(next === ofSystem() ? null : next);
    apply();
  }

  function apply() {
    document.documentElement.dataset.theme = current();
    button.setAttribute("aria-pressed", current() === "dark");
    resolved.clear();
    for (const canvas of document.querySelectorAll("canvas")) canvas.dispatchEvent(new Event("repaint"));
  }

  system.addEventListener("change", apply);
  apply();
  return button;
}
