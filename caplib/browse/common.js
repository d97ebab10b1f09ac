// What both pages share. A user's text enters the page only as a text node.
"use strict";
const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The photos come last in the file, so this one may not have been read yet.
function showPhoto(image, place) {
  if (byId(`photo${place + 1}`) || document.readyState !== "loading") {
    image.src = `data:image/jpeg;base64,${byId(`photo${place}`).textContent}`;
  } else {
    setTimeout(() => showPhoto(image, place), 50);
  }
}
