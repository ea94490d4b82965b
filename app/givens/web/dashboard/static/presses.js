// One press does one thing. After a press the page may change, and put another button under the pointer.

const DOUBLE_CLICK_MS = 500;
let timer;

// Two taps, or two clicks a little apart, do not count as a double click. The stylesheet makes the second one miss.
function settle() {
  document.body.classList.add("settling");
  clearTimeout(timer);
  timer = setTimeout(() => document.body.classList.remove("settling"), DOUBLE_CLICK_MS);
}

document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    if (button && event.detail > 1) {
      event.preventDefault();
      event.stopPropagation();
    } else if (button && event.detail) {
      settle();
    }
  },
  { capture: true },
);

// A key that is held down repeats in the same way.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches("button")) event.preventDefault();
});

for (const dialog of document.querySelectorAll("dialog")) {
  // The backdrop counts as the dialog itself, whose content covers the rest of it.
  let beganOutside = false;
  dialog.addEventListener("pointerdown", ({ target }) => (beganOutside = target === dialog));
  dialog.addEventListener("click", ({ target, detail }) => {
    if (target !== dialog || !beganOutside || detail > 1) return;
    dialog.close();
    settle();
  });
}
