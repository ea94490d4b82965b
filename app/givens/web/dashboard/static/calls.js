// Calls to the proxy. Whatever goes wrong is thrown as sentences that give the cause and say what to do.

const QUOTED_LENGTH = 300;
const UNREACHABLE = "Givens cannot be reached. Check that it is running, and try again.";

const BY_CODE = {
  stale_version: "The ledger has changed since you saw it, so nothing was saved. Check it, and try again.",
  conflict: "The session was changed or erased meanwhile. Reload the page.",
  store_unavailable: "The database is unavailable. Try again in a moment.",
};
const ADVICE_BY_CODE = {
  invalid_value: "Correct it, and try again.",
  empty_brief: "Send a message or add an item first.",
  request_too_large: "Shorten the text, and try again.",
  rate_limit_exceeded: "Wait a minute, and try again.",
  forbidden: "Sign in with such a key.",
  not_found: "It may have been erased. Reload the page.",
  upstream_unreachable: "Check that it is running, and that the setting upstream has its address.",
  upstream_timeout: "Try again, or raise the setting upstream_timeout.",
  upstream_broke_off: "Try again.",
  upstream_invalid: "Check that the setting upstream is a base URL that ends in /v1.",
};
const BY_STATUS = {
  401: "You are signed out. Reload the page to sign in again.",
  404: "This session is gone: it may have been erased. Go back to the list of sessions.",
  503: BY_CODE.store_unavailable,
};
const BY_PROVIDER_STATUS = {
  401: "The provider wants a valid key. Enter one under Provider's key, and try again.",
  402: "The provider's account has run out of credit. Top it up, or use another key.",
  403: "The provider does not allow this key to do that. Try another key or model.",
  404: "The provider does not know this model. Check the model's name.",
  413: "The conversation is too long for the provider. Start a new one.",
  429: "The provider's rate limit or quota is used up. Wait a little, or use another key.",
};

export function providerProblem(status, message) {
  const fault = status < 500 ? "refused the request. Check the model's name and your message" : "failed. Try again in a moment";
  const words = typeof message === "string" ? message.trim() : "";
  const quote = words.length > QUOTED_LENGTH ? `${words.slice(0, QUOTED_LENGTH)}…` : words;
  return `${BY_PROVIDER_STATUS[status] ?? `The provider ${fault}.`}${quote ? ` It said: “${quote}”` : ""}`;
}

function ownProblem(status, { code, message, param }, form) {
  if (code in BY_CODE) return BY_CODE[code];
  if (!message || status === 401) return BY_STATUS[status] ?? `Givens failed with status ${status}. Its log has the cause.`;
  const label = form?.elements[param]?.dataset?.label;
  const cause = label ? message.replace(`\`${param}\``, label) : message;
  return `${cause.replaceAll("`", "")} ${ADVICE_BY_CODE[code] ?? ""}`.trim();
}

async function problem(response, form) {
  const body = await response.json().catch(() => null);
  const error = typeof body?.error === "string" ? { message: body.error } : (body?.error ?? {});
  // For a call that Givens made by itself, only the message has the provider's status.
  if (error.code === "upstream_error") return providerProblem(Number(/\d{3}/.exec(error.message)?.[0] ?? 500));
  const relayed = response.headers.has("x-givens-action") && !String(error.code).startsWith("upstream_");
  return relayed ? providerProblem(response.status, error.message) : ownProblem(response.status, error, form);
}

// With a form, an error names its field as the page does.
export async function call(url, options, form) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  if (!response.ok) throw new Error(await problem(response, form));
  return response;
}

// As a bearer token, the key would also decide whose sessions are in reach.
export function headersFor(form) {
  const key = form.querySelector("[data-provider-key]")?.value.trim();
  if (key && !/^[!-~]+$/.test(key)) {
    throw new Error("The provider's key has a space or a character that no key has. Paste it again.");
  }
  return { "content-type": "application/json", ...(key && { "x-givens-provider-key": key }) };
}
