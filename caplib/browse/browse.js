// The list of photos: searching, filtering, sorting and pages.
{
  const PAGE = 30;
  const [search, group, first, second, metric, order] = ["search", "group", "first", "second", "metric", "order"].map(byId);
  const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const number = (value) => value.toFixed(1).replace("-", "−");
  const groups = [...new Set(study.photos.map((photo) => photo.group))].sort();
  let searchable, shown, start;

  function fill(select, texts) {
    select.append(...texts.map((text) => element("option", {}, text)));
  }

  // The first option of each list is "none".
  const chosen = (select) => study.systems[select.selectedIndex - 1];

  function sortValue(place) {
    const score = (system) => (system ? system.scores[metric.selectedIndex][place] : 0);
    return score(chosen(first)) - score(chosen(second));
  }

  function matching() {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    if (words.length) {
      searchable ??= study.photos.map((photo, place) =>
        folded([photo.id, photo.group, ...photo.references, ...study.systems.map((s) => s.captions[place])].join("\n")),
      );
    }
    const inGroup = (place) => !group.selectedIndex || study.photos[place].group === groups[group.selectedIndex - 1];
    return [...study.photos.keys()].filter((place) => inGroup(place) && words.every((w) => searchable[place].includes(w)));
  }

  function update() {
    second.disabled = metric.disabled = order.disabled = !chosen(first);
    shown = matching();
    if (chosen(first)) {
      const sign = order.selectedIndex ? -1 : 1;
      shown.sort((a, b) => sign * (sortValue(a) - sortValue(b)));
    }
    showPage(0);
  }

  function systemRow(system, place) {
    const scores = study.metrics.map((name, n) => {
      const cell = element("td", { className: "score" }, number(system.scores[n][place]));
      cell.dataset.metric = name;
      return cell;
    });
    const sorted = chosen(first) && [chosen(first), chosen(second)].includes(system);
    return element(
      "tr",
      { className: sorted ? "sorted" : "" },
      element("th", { scope: "row" }, system.title),
      element("td", { dir: "auto", lang: study.lang }, system.captions[place]),
      ...scores,
    );
  }

  function card(place) {
    const photo = study.photos[place];
    const image = element("img", { alt: photo.references[0], lang: study.lang });
    showPhoto(image, place);
    const notes = [photo.group, chosen(first) && chosen(second) && `difference ${number(sortValue(place))}`];
    const head = [
      ...["System", "Caption"].map((name) => element("th", { scope: "col" }, name)),
      ...study.metrics.map((name) => element("th", { scope: "col", className: "score" }, name)),
    ];
    const text = element(
      "div",
      {},
      element("h2", {}, element("bdi", {}, photo.id), ...notes.filter(Boolean).flatMap((note) => [" · ", element("bdi", {}, note)])),
      element(
        "table",
        {},
        element("thead", {}, element("tr", {}, ...head)),
        element("tbody", {}, ...study.systems.map((system) => systemRow(system, place))),
      ),
      element("h3", {}, "References"),
      element("ul", { lang: study.lang }, ...photo.references.map((each) => element("li", { dir: "auto" }, each))),
    );
    return element("article", {}, image, text);
  }

  function showPage(from) {
    start = from;
    const places = shown.slice(start, start + PAGE);
    byId("photos").replaceChildren(...places.map(card));
    byId("count").textContent = shown.length
      ? `Photos ${start + 1} to ${start + places.length} of ${shown.length}.`
      : "No photo matches.";
    byId("previous").disabled = start === 0;
    byId("next").disabled = start + PAGE >= shown.length;
    byId("pages").hidden = shown.length <= PAGE;
  }

  function turn(pages) {
    showPage(start + pages * PAGE);
    byId("count").focus();
    scrollTo(0, 0);
  }

  const titles = study.systems.map((system) => system.title);
  fill(group, ["All", ...groups]);
  fill(first, ["No score", ...titles]);
  fill(second, ["Nothing", ...titles]);
  fill(metric, study.metrics);
  byId("group-label").hidden = groups.length < 2;
  byId("second-label").hidden = titles.length < 2;
  byId("controls").addEventListener("input", update);
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  update();
}
