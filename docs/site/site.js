// On a phone the contents cover the page, so they close once the reader has chosen a section.
addEventListener("click", (event) => event.target.closest("a")?.closest("#pst-secondary-sidebar-modal")?.close());

// A page that is opened from disk may not download or read another file, but it may run a script. So each notebook
// also comes as a script, which calls saveFile.
addEventListener("click", (event) => {
  if (location.protocol !== "file:" || !event.target.closest(".lesson-links a[download]")) return;
  event.preventDefault();
  document.head.appendChild(document.createElement("script")).src = location.pathname.replace(/html$/, "download.js");
});

function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

// The article's width changes with the window and with the menu. An answer has no width until it is unfolded.
addEventListener("load", () => {
  const article = document.querySelector(".bd-article");
  if (!article) return;
  let width;
  new ResizeObserver(() => {
    if (width !== article.clientWidth) requestAnimationFrame(() => fitOrHintAll(article));
    width = article.clientWidth;
  }).observe(article);
  article.addEventListener("toggle", (event) => fitOrHintAll(event.target), true);
});
