// Cuts a lesson's page into slides for reveal.js. A heading starts a slide, and what does not fit goes on to the next.

const UPRIGHT = matchMedia("(orientation: portrait)");
const FOR_PRINT = location.search.includes("print-pdf");
const SMALLEST = 0.6; // a block that is too tall shrinks this far, and then it scrolls
const LEFT_OUT = ".headerlink, .lesson-links, .tag_no-slide, span[id]:empty, #lesson > section > .cell:not(:has(.cell_output))";

// reveal.js scales a slide to the screen, so an upright screen needs narrow slides, or their text would be tiny.
function chooseSize() {
  const upright = UPRIGHT.matches && !FOR_PRINT;
  document.body.classList.toggle("upright", upright);
  const room = document.querySelector(".reveal");
  const width = upright ? Math.max(600, room.clientWidth) : 1280;
  const height = upright ? Math.round((width * room.clientHeight) / room.clientWidth) : 720;
  document.body.style.setProperty("--width", `${width}px`);
  document.body.style.setProperty("--height", `${height}px`);
  return { width, height };
}

const overflows = (page) => page.scrollHeight > page.clientHeight;

// The lesson's headings, paragraphs and cells, in order.
function blocksOf(parent) {
  return [...parent.children].flatMap((child) => (child.matches("section") ? blocksOf(child) : [child]));
}

function paginate(blocks) {
  const pages = [];
  let page, heading;
  let parts = 0;
  const isEmpty = () => page.children.length === 1;

  function startPage() {
    page = document.body.appendChild(document.createElement("div")); // only what is in the document has a size
    page.className = "page";
    page.append(heading.cloneNode(true));
    pages.push(page);
  }

  function takeBack(block) {
    block.remove();
    fitOrHintAll(page); // its hint must not stay behind
  }

  function place(block) {
    const alone = isEmpty();
    page.append(block);
    fitOrHintAll(page);
    if (!overflows(page)) return;
    if (block.matches(".cell, .cell_output") && block.children.length > 1) {
      // Keep code beside its output if they can share a slide.
      const pieces = [...block.children].filter((piece) => !piece.matches(".wide-hint"));
      const room = page.clientHeight - (page.children[1].offsetTop - page.offsetTop) - 40;
      if (alone || block.offsetHeight > room) {
        takeBack(block);
        return pieces.forEach(place);
      }
    }
    if (!alone) {
      takeBack(block);
      startPage();
      return place(block);
    }
    for (let zoom = 0.95; zoom > SMALLEST - 0.01 && overflows(page); zoom -= 0.05) block.style.zoom = zoom;
    fitOrHintAll(page);
  }

  for (const block of blocks) {
    if (block.matches("h1, h2, h3, h4")) {
      heading = block;
      startPage();
      page.dataset.part = `part-${++parts}`;
    } else {
      place(block);
    }
  }
  return pages;
}

// Pictures have their sizes once the page has loaded.
addEventListener("load", () => {
  const lesson = document.getElementById("lesson");
  const size = chooseSize();
  lesson.querySelectorAll(LEFT_OUT).forEach((element) => element.remove());
  const answers = lesson.querySelectorAll("details");
  answers.forEach((answer) => (answer.open = true)); // so that there is room to unfold each
  for (const page of paginate(blocksOf(lesson))) {
    const slide = document.querySelector(".slides").appendChild(document.createElement("section"));
    if (page.dataset.part) slide.id = page.dataset.part;
    slide.append(page);
  }
  answers.forEach((answer) => (answer.open = false));
  lesson.remove();
  const looks = { margin: 0.02, center: false, slideNumber: "c/t", transition: "none", controlsBackArrows: "visible" };
  // By default, a narrow screen gets one scrolling page that has no arrows.
  Reveal.initialize({ ...size, ...looks, hash: true, scrollActivationWidth: null });
});

// When the phone is turned, the lesson is cut up again, and opens at the heading that was being read.
UPRIGHT.addEventListener("change", () => {
  if (FOR_PRINT || matchMedia("print").matches || !Reveal.isReady()) return;
  const passed = Reveal.getSlides().slice(0, Reveal.getIndices().h + 1);
  history.replaceState(null, "", `#/${passed.findLast((slide) => slide.id).id}`);
  location.reload();
});
