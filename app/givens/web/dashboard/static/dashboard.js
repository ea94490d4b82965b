// Turns the pages' forms into REST calls, and works their other controls.

import { call, headersFor } from "./calls.js";
import { expand, refresh } from "./live.js";
import { dismiss, element, isSilent, say, warn } from "./notices.js";
import "./presses.js";

function fieldsOf(form) {
  const fields = JSON.parse(form.querySelector("[data-fields]")?.value ?? "{}");
  for (const field of form.elements) {
    const applies = field.name && field.value && (field.type === "hidden" || field.checkVisibility());
    if (applies) fields[field.name] = field.type === "number" ? field.valueAsNumber : field.value;
  }
  return fields;
}

function submit(form) {
  if (!form.dataset.call) return call(`${form.action}?${new URLSearchParams(fieldsOf(form))}`, {}, form);
  const [method, url] = form.dataset.call.split(" ");
  const headers = headersFor(form);
  if (form.dataset.version) headers["if-match"] = `"${form.dataset.version}"`;
  return call(url, { method, headers, body: JSON.stringify(fieldsOf(form)) }, form);
}

const afterwards = {
  async stay(response, form) {
    form.reset();
    const opener = document.querySelector(`[data-opens="${form.id}"]`);
    if (opener) {
      expand(opener, false);
      opener.focus();
    }
    await refresh(true).catch((error) => warn(`Saved, but this page may be out of date. ${error.message}`));
    if (isSilent()) say(form.dataset.says ?? "Saved.");
  },
  open: async (response) => location.assign(`/sessions/${encodeURIComponent((await response.json()).ref)}`),
  leave: () => location.assign("/sessions"),
  async download(response) {
    const href = URL.createObjectURL(await response.blob());
    const download = /filename="(.*)"/.exec(response.headers.get("content-disposition"))[1];
    Object.assign(element("a"), { href, download }).click();
    URL.revokeObjectURL(href);
  },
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
  if (!form.dataset.call && !form.dataset.then) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  dismiss();
  try {
    await afterwards[form.dataset.then ?? "stay"](await submit(form), form);
  } catch (error) {
    // By the time someone reads "try again", the page must have caught up. The refresh may have more to tell them.
    await refresh(true).catch(() => {});
    if (isSilent()) warn(error.message);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.opens) {
    expand(button, button.ariaExpanded !== "true");
    document.getElementById(button.dataset.opens).elements[0].focus();
  } else if (button?.dataset.dialog) {
    document.getElementById(button.dataset.dialog).showModal();
  } else if (target.closest("[data-item]") && !target.closest("form")) {
    document.querySelector("mark.lit")?.scrollIntoView({ block: "nearest" });
  }
});
document.addEventListener("close", () => dismiss(), { capture: true });

function highlight({ target }) {
  const item = (target.closest?.("[data-item]") ?? document.activeElement.closest("[data-item]"))?.dataset.item;
  for (const part of document.querySelectorAll("[data-quotes], [data-rests-on]")) {
    part.classList.toggle("lit", (part.dataset.quotes ?? part.dataset.restsOn).split(" ").includes(item));
  }
}
document.addEventListener("mouseover", highlight);
document.addEventListener("focusin", highlight);
