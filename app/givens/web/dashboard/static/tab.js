// The conversation that this tab holds. If another tab goes on with the same session, this one moves to a copy.

import { call } from "./calls.js";
import { beforeEachRefresh } from "./live.js";
import { warn } from "./notices.js";

function servedIn(page) {
  const { session, api, messages } = page.getElementById("served").dataset;
  return { session, api, messages: JSON.parse(messages) };
}

function questionsIn(messages) {
  return messages.filter(({ role }) => role === "user").map(({ content }) => content);
}

export class Tab {
  #api;
  // The user's messages in the last request. The proxy may hold that turn even if it failed or was stopped.
  #sent;

  constructor() {
    ({ session: this.session, api: this.#api, messages: this.messages } = servedIn(document));
    this.#sent = questionsIn(this.messages);
    beforeEachRefresh((page) => this.#compare(servedIn(page)));
  }

  ask(content) {
    const messages = [...this.messages, { role: "user", content }];
    this.#sent = questionsIn(messages);
    return messages;
  }

  async #compare({ api, messages }) {
    if (this.#api && !api) {
      // Sending the history again would bring the erased text back.
      this.messages = this.#sent = [];
      warn("This chat's session has been erased. Your next message starts a new one.");
    }
    this.#api = api;
    const served = questionsIn(messages);
    if (served.every((content, index) => content === this.#sent[index])) {
      // Of a reply that was stopped, the proxy may have more than arrived here.
      if (served.length === questionsIn(this.messages).length) this.messages = messages;
      return false;
    }
    await this.#moveToCopy();
    return true;
  }

  async #moveToCopy() {
    const response = await call(`${this.#api}/copies`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ messages: this.messages }),
    });
    this.session = (await response.json()).id;
    this.#api = "";
    history.replaceState(null, "", `?${new URLSearchParams({ session: this.session })}`);
    warn("Another tab went on with this chat. This tab keeps its own turns and ledger, in a new session.");
  }
}
