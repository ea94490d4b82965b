// An ordinary streaming client of /v1/chat/completions.

import { call, element, refresh, say } from "./dashboard.js";

const form = document.getElementById("chat");
const pending = document.getElementById("pending");
const scroller = document.getElementById("scroller");

function scrollDown() {
  scroller.scrollTop = scroller.scrollHeight;
}

function bubble(role, text) {
  const words = element("p", "text", text);
  pending.appendChild(element("div", `bubble ${role}`)).append(words);
  scrollDown();
  return words;
}

function credentials() {
  const key = form.elements.key.value.trim();
  return key ? { authorization: `Bearer ${key}` } : {};
}

async function* pieces(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => /^data: ?\{/.test(line))) {
      const chunk = JSON.parse(line.slice(5));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk.choices?.[0]?.delta?.content ?? "";
    }
  }
}

async function send(history) {
  const { message, model, profile } = form.elements;
  const asked = { role: "user", content: message.value };
  form.ariaBusy = "true";
  message.value = "";
  bubble("user", asked.content);
  const reply = bubble("assistant", "");
  try {
    const response = await call("/v1/chat/completions", {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "x-session-id": form.dataset.session,
        "x-givens-mode": "enforce",
        "x-givens-profile": profile.value,
        ...credentials(),
      },
      body: JSON.stringify({ model: model.value, messages: [...history, asked], stream: true }),
    });
    for await (const piece of pieces(response)) {
      reply.textContent += piece;
      scrollDown();
    }
    history.push(asked, { role: "assistant", content: reply.textContent });
    localStorage.setItem("model", model.value);
  } catch (error) {
    message.value = [asked.content, message.value].filter(Boolean).join("\n");
    say(error.message);
  }
  // If the page cannot be fetched, the reply stays as it was streamed.
  await refresh(true).then(
    () => pending.replaceChildren(),
    (error) => say(error.message),
  );
  form.ariaBusy = null;
  scrollDown();
}

async function offerModels() {
  const { data } = await (await call("/v1/models", { headers: credentials() })).json();
  document.getElementById("models").replaceChildren(...data.map((model) => new Option(model.id)));
  if (data.length === 1) form.elements.model.value ||= data[0].id;
}

if (form) {
  const history = JSON.parse(form.dataset.history);
  form.elements.model.value ||= localStorage.getItem("model") ?? "";
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!form.ariaBusy) send(history);
  });
  form.elements.message.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  // The list is only a help: a model can be typed without it.
  form.elements.key.addEventListener("change", () => offerModels().catch(() => {}));
  offerModels().catch(() => {});
}
scrollDown();
