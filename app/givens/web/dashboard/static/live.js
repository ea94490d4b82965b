// Keeps the parts marked data-live up to date, without losing what a person was doing in them.

import { call } from "./calls.js";
import { dismiss, warn } from "./notices.js";

const FOCUSABLE = "a, button, summary, [tabindex]";
// The analyst reads a turn just after its reply, so one change of a ledger is soon followed by another.
const EAGER_MS = 1000;
const EAGER_FOR_MS = 15_000;

const rendered = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
const usualMs = 1000 * Number(document.body.dataset.refresh);
let queue = Promise.resolve();
let eagerUntil = 0;
let timer, complaint;

// Unless it is forced, a part is left alone while someone types, selects or presses in it.
export function refresh(force = false) {
  const done = queue.then(() => load(force));
  queue = done.catch(() => {});
  return done;
}

export function expand(button, open) {
  button.setAttribute("aria-expanded", open);
  document.getElementById(button.dataset.opens).hidden = !open;
}

async function load(force) {
  const page = new DOMParser().parseFromString(await (await call(location.href)).text(), "text/html");
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.innerHTML !== rendered.get(part.id) && (force || !isInUse(part))) swap(part, fresh);
  }
}

function isEdited(field) {
  if (field.matches("select")) return field.selectedIndex !== Math.max(0, [...field].findIndex((o) => o.defaultSelected));
  return field.matches("input, textarea") && field.value !== field.defaultValue;
}

function isInUse(part) {
  const active = document.activeElement;
  const editing = active.matches("select") || [...(active.form ?? [])].some(isEdited);
  const selecting = !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
  // A button that is replaced while it is held down is never clicked.
  return (editing && part.contains(active) && document.hasFocus()) || selecting || part.matches(":active");
}

function swap(part, fresh) {
  const active = part.contains(document.activeElement) ? document.activeElement : null;
  const place = [...part.querySelectorAll(FOCUSABLE)].indexOf(active);
  const before = [...part.querySelectorAll("[id]")];
  rendered.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  const stranded = before.filter((old) => !carryOver(old) && isEdited(old));
  if (active) {
    const same = document.getElementById(active.id) ?? document.getElementById(active.closest("[data-item]")?.id);
    (same ?? part.querySelectorAll(FOCUSABLE)[place])?.focus({ preventScroll: true });
  }
  stranded.forEach(rescue);
  if (part.dataset.live === "eagerly") hurry();
}

// False if the element is no longer on the page.
function carryOver(old) {
  const now = document.getElementById(old.id);
  if (!now) return false;
  if (old.open) now.open = true;
  if (old.ariaExpanded === "true") expand(now, true);
  if (isEdited(old)) {
    now.value = old.value;
    now.setSelectionRange?.(old.selectionStart, old.selectionEnd);
    reveal(now);
  }
  return true;
}

function rescue(old) {
  const spare = document.getElementById("add-text");
  if (!spare || old.matches("select") || !old.value.trim()) return;
  spare.value = [spare.value, old.value].filter(Boolean).join("\n");
  reveal(spare);
  warn("The item that you were editing has been replaced or withdrawn. Your text is under “Add an item”.");
}

function reveal(field) {
  field.closest("details")?.setAttribute("open", "");
}

export function hurry() {
  eagerUntil = Date.now() + EAGER_FOR_MS;
  schedule();
}

function schedule() {
  clearTimeout(timer);
  if (usualMs) timer = setTimeout(tick, Date.now() < eagerUntil ? EAGER_MS : usualMs);
}

async function tick() {
  if (!document.hidden && !document.querySelector("[aria-busy=true]")) {
    try {
      await refresh();
      if (complaint) dismiss(complaint);
      complaint = null;
    } catch (error) {
      if (!complaint) warn((complaint = `This page may be out of date. ${error.message}`));
    }
  }
  schedule();
}

const address = document.querySelector("[data-address]")?.dataset.address;
if (address) history.replaceState(null, "", address + location.search + location.hash);

document.addEventListener("visibilitychange", () => usualMs && tick());
if (document.querySelector("[data-unread]")) hurry();
else schedule();
