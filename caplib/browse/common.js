// What both modes share. A user's text enters the page only as a text node.
"use strict";
const byId = (id) => document.getElementById(id);
const study = JSON.parse(byId("content").textContent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The photos come last in the file, so this one may not have been read yet.
function showPhoto(image, place) {
  image.dataset.place = place;
  if (byId(`photo${place + 1}`) || document.readyState !== "loading") {
    image.src = `data:image/jpeg;base64,${byId(`photo${place}`).textContent}`;
  } else {
    image.removeAttribute("src");
    setTimeout(() => Number(image.dataset.place) === place && showPhoto(image, place), 50);
  }
}

function showMode() {
  const blind = location.hash === "#blind" && study.items.length > 0;
  byId("browse-view").hidden = blind;
  byId("blind-view").hidden = !blind;
  // A rater gets neither the title nor a link to the systems' names.
  byId("modes").hidden = blind || !study.items.length;
  document.title = byId("title").textContent = blind ? "Rate captions" : study.title;
}

byId("modes").firstElementChild.setAttribute("aria-current", "page");
addEventListener("hashchange", showMode);
showMode();
