// An ordinary streaming client of /v1/chat/completions.

import { call, headersFor, providerProblem } from "./calls.js";
import { hurry, refresh } from "./live.js";
import { dismiss, element, say, warn } from "./notices.js";

const form = document.getElementById("chat");
const pending = document.getElementById("pending");
const scroller = document.getElementById("scroller");
const served = () => document.getElementById("served").dataset;
let stopper;

function scrollDown() {
  scroller.scrollTop = scroller.scrollHeight;
}

function bubble(role, text) {
  const words = element("p", "text", text);
  pending.appendChild(element("div", `bubble ${role}`)).append(words);
  scrollDown();
  return words;
}

async function* pieces(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const next = () =>
    reader.read().catch(() => {
      throw new Error("The connection broke before the reply had ended. Send the message again.");
    });
  let rest = "";
  for (let read = await next(); !read.done; read = await next()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => /^data: ?\{/.test(line))) {
      const chunk = JSON.parse(line.slice(5));
      if (chunk.error) throw new Error(providerProblem(502, chunk.error.message));
      yield chunk.choices?.[0]?.delta?.content ?? "";
    }
  }
}

// Closing the connection is what makes the proxy cancel its call to the upstream.
async function stream(messages, reply, signal) {
  const { model, profile } = form.elements;
  const headers = {
    ...headersFor(form),
    "x-session-id": served().session,
    "x-givens-mode": "enforce",
    "x-givens-profile": profile.value,
  };
  const body = JSON.stringify({ model: model.value.trim(), messages, stream: true });
  for await (const piece of pieces(await call("/v1/chat/completions", { method: "POST", headers, body, signal }, form))) {
    reply.textContent += piece;
    scrollDown();
  }
  localStorage.setItem("model", model.value);
}

// False if the turn did not happen.
async function exchange(text, signal) {
  bubble("user", text);
  const reply = bubble("assistant", "");
  // Another tab may have gone on with the session. If the page cannot be fetched, the request will say why.
  await refresh(true).catch(() => {});
  const messages = [...JSON.parse(served().messages), { role: "user", content: text }];
  try {
    await stream(messages, reply, signal);
  } catch (error) {
    if (signal.aborted) say("Stopped.");
    else warn(error.message);
    if (!(signal.aborted && reply.textContent)) return false;
  }
  return true;
}

function setBusy(busy) {
  const { message, send, stop } = form.elements;
  if ([send, stop].includes(document.activeElement)) message.focus();
  form.ariaBusy = busy ? "true" : null;
  [send.hidden, stop.hidden] = [busy, !busy];
}

async function send() {
  const { message } = form.elements;
  const text = message.value;
  if (!text.trim()) return warn("The message is blank. Write something first.");
  dismiss();
  setBusy(true);
  message.value = "";
  stopper = new AbortController();
  if (!(await exchange(text, stopper.signal))) {
    message.value = [text, message.value].filter(Boolean).join("\n");
    pending.replaceChildren();
  }
  // If the page cannot be fetched, the reply stays as it was streamed.
  await refresh(true).then(
    () => pending.replaceChildren(),
    () => {},
  );
  setBusy(false);
  scrollDown();
  hurry();
}

// The list is only a help: a model can be typed without it.
async function offerModels() {
  try {
    const { data } = await (await call("/v1/models", { headers: headersFor(form) })).json();
    document.getElementById("models").replaceChildren(...data.map((model) => new Option(model.id)));
    if (data.length === 1) form.elements.model.value ||= data[0].id;
  } catch {
    document.getElementById("models").replaceChildren();
  }
}

if (form) {
  const { key, message, model, stop } = form.elements;
  model.value ||= localStorage.getItem("model") ?? "";
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!form.ariaBusy) send();
  });
  message.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  stop.addEventListener("click", () => stopper.abort());
  key.addEventListener("change", offerModels);
  offerModels();
}
scrollDown();
