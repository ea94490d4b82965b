// Keeps pages fresh, and turns their forms into REST calls. Text only ever enters the page as the server rendered it,
// or through textContent.

const notice = document.getElementById("notice");
const rendered = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
const FOCUSABLE = "a, button, summary, [tabindex]";
let noticeTimer;
let latest = 0;

export function say(text) {
  const dialog = document.querySelector(":popover-open");
  (dialog ?? document.body).append(notice);
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), 8000);
}

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

export async function call(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("Givens cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The request failed with status ${response.status}.`);
}

// Unless it is forced, a part is left alone while someone types or selects in it.
export async function refresh(force = false) {
  const mine = ++latest;
  const response = await call(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (mine !== latest && !force) return;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    const typing = part.querySelector("input:focus, textarea:focus, select:focus");
    const selecting = !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
    if (fresh && fresh.innerHTML !== rendered.get(part.id) && (force || !(typing || selecting))) swap(part, fresh);
  }
}

function swap(part, fresh) {
  const active = part.contains(document.activeElement) ? document.activeElement : null;
  const place = [...part.querySelectorAll(FOCUSABLE)].indexOf(active);
  const before = [...part.querySelectorAll("[id]")];
  rendered.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  for (const old of before) {
    const now = document.getElementById(old.id);
    if (now && old.open) now.open = true;
    if (now && old.matches("input, textarea, select") && old.value !== old.defaultValue) now.value = old.value;
    if (now && old.matches("[aria-expanded=true]")) expand(now, true);
  }
  if (active) {
    const same = document.getElementById(active.id) ?? document.getElementById(active.closest("[data-item]")?.id);
    (same ?? part.querySelectorAll(FOCUSABLE)[place])?.focus({ preventScroll: true });
  }
}

function expand(button, open) {
  button.setAttribute("aria-expanded", open);
  document.getElementById(button.dataset.opens).hidden = !open;
}

function bodyOf(form) {
  const body = JSON.parse(form.querySelector("[data-fields]")?.value ?? "{}");
  for (const field of form.elements) {
    if (field.name && field.value) body[field.name] = field.type === "number" ? field.valueAsNumber : field.value;
  }
  return JSON.stringify(body);
}

const afterwards = {
  open: async (response) => location.assign(`/sessions/${encodeURIComponent((await response.json()).id)}`),
  leave: () => location.assign("/sessions"),
  async compare(response) {
    const { answers, agree, agreement, ending } = await response.json();
    const verdict = `${Math.round(agreement * answers.length)} of ${answers.length} answers end in: ${ending}`;
    document
      .getElementById("answers")
      .replaceChildren(
        element("p", `badge ${agree ? "answered" : "abandoned"}`, verdict),
        ...answers.map((answer) => element("p", "message text", answer)),
      );
  },
};

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.call) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const [method, url] = form.dataset.call.split(" ");
  const headers = { "content-type": "application/json" };
  const key = form.querySelector("[data-provider-key]")?.value;
  if (key) headers.authorization = `Bearer ${key}`;
  if (form.dataset.version) headers["if-match"] = `"${form.dataset.version}"`;
  form.ariaBusy = "true";
  try {
    const response = await call(url, { method, headers, body: bodyOf(form) });
    if (form.dataset.then) return await afterwards[form.dataset.then](response);
    form.reset();
    const opener = document.querySelector(`[data-opens="${form.id}"]`);
    if (opener) {
      expand(opener, false);
      opener.focus();
    }
    await refresh(true);
    say(form.dataset.says ?? "Saved.");
  } catch (error) {
    await refresh(true).catch(() => {});
    say(error.message);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) {
    expand(opener, opener.ariaExpanded !== "true");
    document.getElementById(opener.dataset.opens).elements.text.focus();
  } else if (target.closest("[data-item]") && !target.closest("form")) {
    document.querySelector("mark.lit")?.scrollIntoView({ block: "nearest" });
  }
});

function highlight({ target }) {
  const item = (target.closest?.("[data-item]") ?? document.activeElement.closest("[data-item]"))?.dataset.item;
  for (const part of document.querySelectorAll("[data-quotes], [data-rests-on]")) {
    part.classList.toggle("lit", (part.dataset.quotes ?? part.dataset.restsOn).split(" ").includes(item));
  }
}
document.addEventListener("mouseover", highlight);
document.addEventListener("focusin", highlight);

const seconds = Number(document.body.dataset.refresh);
async function keepFresh() {
  if (!document.hidden && !document.querySelector("[aria-busy=true]")) {
    await refresh().catch(() => say("This page could not be refreshed, and may be out of date."));
  }
  setTimeout(keepFresh, seconds * 1000);
}
if (seconds) setTimeout(keepFresh, seconds * 1000);
