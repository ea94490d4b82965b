// The line at the foot of the page. Text only ever enters a page as the server rendered it, or through textContent.

const notice = document.getElementById("notice");
let timer;

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// It stays until it is clicked or replaced, since it says what to do.
export function warn(text) {
  // Outside an open dialog it would be dimmed, and hidden from a screen reader.
  (document.querySelector("dialog[open]") ?? document.body).append(notice);
  notice.textContent = text;
  clearTimeout(timer);
}

export function say(text) {
  warn(text);
  timer = setTimeout(dismiss, 6000);
}

export function isSilent() {
  return !notice.textContent;
}

export function dismiss(text = notice.textContent) {
  if (text === notice.textContent) warn("");
}

notice.addEventListener("click", () => dismiss());
