// A phone shows no scroll bar, so a wide table looks cut off. A formula shrinks to fit, and the rest get a hint.

const WIDE = '.output.text_html, .pst-scrollable-table-container, .page > table, math[display="block"], pre';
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
