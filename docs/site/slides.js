// Cuts a lesson's page into slides for reveal.js. A heading starts a slide, and what does not fit goes on to the next.

const SIZE = { width: 1280, height: 720 }; // as .page in slides.css
const SMALLEST = 0.6; // a block that is too tall shrinks this far, and then it scrolls
const LEFT_OUT = ".headerlink, .lesson-links, .tag_no-slide, span[id]:empty, #lesson > section > .cell:not(:has(.cell_output))";

const overflows = (page) => page.scrollHeight > page.clientHeight;

// The lesson's headings, paragraphs and cells, in order.
function blocksOf(parent) {
  return [...parent.children].flatMap((child) => (child.matches("section") ? blocksOf(child) : [child]));
}

function paginate(blocks) {
  const pages = [];
  let page, heading;
  const isEmpty = () => page.children.length === 1;

  function startPage() {
    page = document.body.appendChild(document.createElement("div")); // only what is in the document has a size
    page.className = "page";
    page.append(heading.cloneNode(true));
    pages.push(page);
  }

  function place(block) {
    const alone = isEmpty();
    page.append(block);
    if (!overflows(page)) return;
    if (block.matches(".cell, .cell_output") && block.children.length > 1) {
      // Keep code beside its output if they can share a slide.
      const parts = [...block.children];
      const room = page.clientHeight - (page.children[1].offsetTop - page.offsetTop) - 40;
      if (alone || block.offsetHeight > room) {
        block.remove();
        return parts.forEach(place);
      }
    }
    if (!alone) {
      block.remove();
      startPage();
      return place(block);
    }
    for (let zoom = 0.95; zoom > SMALLEST - 0.01 && overflows(page); zoom -= 0.05) block.style.zoom = zoom;
  }

  for (const block of blocks) {
    if (block.matches("h1, h2, h3, h4")) {
      heading = block;
      startPage();
    } else {
      place(block);
    }
  }
  return pages;
}

// Pictures have their sizes once the page has loaded.
addEventListener("load", () => {
  const lesson = document.getElementById("lesson");
  lesson.querySelectorAll(LEFT_OUT).forEach((element) => element.remove());
  const answers = lesson.querySelectorAll("details");
  answers.forEach((answer) => (answer.open = true)); // so that there is room to unfold each
  for (const page of paginate(blocksOf(lesson))) {
    document.querySelector(".slides").appendChild(document.createElement("section")).append(page);
  }
  answers.forEach((answer) => (answer.open = false));
  lesson.remove();
  Reveal.initialize({ ...SIZE, margin: 0.02, center: false, hash: true, slideNumber: "c/t", transition: "none" });
});
