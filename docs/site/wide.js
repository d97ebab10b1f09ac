// A phone shows no scroll bar, so a wide table looks cut off. A formula shrinks to fit, and the rest get a hint.

const WIDE = '.output.text_html, .pst-scrollable-table-container, .page > table, math[display="block"], pre';
const CODE = ":is(.cell_input, .output.text_html, details) .highlight pre";
const SMALLEST_FORMULA = 70; // per cent

const isTooWide = (element) => element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1;

function fitOrHint(element) {
  if (element.matches("math")) {
    for (let size = 100; size >= SMALLEST_FORMULA; size -= 5) {
      element.style.fontSize = `${size}%`;
      if (!isTooWide(element)) break;
    }
  }
  if (!isTooWide(element)) return;
  const hint = { className: "wide-hint", textContent: "Scroll sideways to see the rest →" };
  element.before(Object.assign(document.createElement("p"), hint));
  element.dataset.preventSwipe = ""; // on a slide, a swipe here scrolls and does not turn the page
}

function fitOrHintAll(parent) {
  parent.querySelectorAll(".wide-hint").forEach((hint) => hint.remove());
  parent.querySelectorAll(WIDE).forEach(fitOrHint);
}

// Indentation carries Python's meaning, so the rest of a wrapped line must not start at the left edge: see wide.css.
addEventListener("DOMContentLoaded", () => {
  for (const code of document.querySelectorAll(CODE)) {
    const indents = code.textContent.split("\n").map((line) => line.match(/^ */)[0].length);
    const lines = code.innerHTML.trimEnd().split("\n"); // the highlighter closes its tags at the end of each line
    code.innerHTML = lines.map((line, n) => `<span class="code-line" style="--indent: ${indents[n]}ch">${line}\n</span>`).join("");
  }
});
