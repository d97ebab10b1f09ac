// The list of photos: searching, filtering, sorting and pages.
{
  const PAGE = 30;
  const study = content.browse;
  const controls = ["search", "group", "first", "second", "metric", "order"].map(byId);
  const [search, group, first, second, metric, order] = controls;
  const groups = [...new Set(study.photos.map((photo) => photo.group))];
  groups.sort(new Intl.Collator("en", { numeric: true }).compare);
  let searchable, shown, start;

  const number = (value) => value.toFixed(1).replace("-", "−");
  const groupName = (name) => name || "(no group)";

  // The first option of these lists is "none".
  const chosen = (select) => study.systems[select.selectedIndex - 1];
  const chosenGroup = () => groups[group.selectedIndex - 1];

  // The score, or the difference between two scores.
  function sortValue(place) {
    const score = (system) => (system ? system.scores[metric.selectedIndex][place] : 0);
    return score(chosen(first)) - score(chosen(second));
  }

  const ORDERS = {
    lowest: { text: "lowest first", key: (value) => value },
    highest: { text: "highest first", key: (value) => -value },
    largest: { text: "largest difference in either direction first", key: (value) => -Math.abs(value) },
  };

  // Without case, accents, and the optional vowel signs of Arabic and Hebrew. Other scripts' signs tell words apart.
  function folded(text) {
    const optionalSigns = /[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670]/g;
    return text.normalize("NFKD").replace(optionalSigns, "").normalize("NFC").toLowerCase().replaceAll("’", "'");
  }

  // In these scripts, no space marks where a word ends.
  const UNSPACED = "[\\p{scx=Han}\\p{scx=Hira}\\p{scx=Kana}\\p{sc=Hang}\\p{sc=Thai}\\p{sc=Laoo}\\p{sc=Khmr}\\p{sc=Mymr}]";
  const LETTER = `(?!${UNSPACED})[\\p{L}\\p{M}]`;
  const DIGIT = "\\p{N}";
  const kindOf = (character) => [LETTER, DIGIT].find((kind) => new RegExp(kind, "u").test(character));

  // A term matches whole words and whole numbers. With a * at one end, the word may go on there.
  function patternOf(term) {
    const characters = [...term];
    const [opening, closing] = [characters[0], characters.at(-1)].map(kindOf);
    const literal = term.replace(/^\*+|\*+$/g, "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return new RegExp((opening ? `(?<!${opening})` : "") + literal + (closing ? `(?!${closing})` : ""), "u");
  }

  function matching() {
    const terms = folded(search.value).match(/["“][^"“”]+["”]|[^\s"“”,،、]+/g) ?? []; // words, and phrases in quotes
    const patterns = terms.map((term) => patternOf(term.replace(/["“”]/g, "")));
    if (patterns.length) {
      searchable ??= study.photos.map((photo, place) =>
        folded([photo.id, photo.group, ...photo.references, ...study.systems.map((s) => s.captions[place])].join("\n")),
      );
    }
    const inGroup = (place) => !group.selectedIndex || study.photos[place].group === chosenGroup();
    return [...study.photos.keys()].filter((place) => inGroup(place) && patterns.every((p) => p.test(searchable[place])));
  }

  // The lists may cut a long name short, so this names the selection in full.
  function describeSelection() {
    const quoted = (text) => ["“", element("bdi", {}, text), "”"];
    const parts = [];
    if (group.selectedIndex) parts.push("The group is ", ...quoted(groupName(chosenGroup())), ". ");
    if (chosen(first)) {
      parts.push(`Sorted by the ${metric.value} of `, ...quoted(chosen(first).title));
      if (chosen(second)) parts.push(" minus that of ", ...quoted(chosen(second).title));
      parts.push(`, ${ORDERS[order.value].text}.`);
    }
    byId("selection").replaceChildren(...parts);
  }

  function update(from) {
    second.disabled = metric.disabled = order.disabled = !chosen(first);
    byId("largest").disabled = !chosen(second);
    if (!chosen(second) && order.value === "largest") order.value = "highest";
    shown = matching();
    if (chosen(first)) {
      const { key } = ORDERS[order.value];
      shown.sort((a, b) => key(sortValue(a)) - key(sortValue(b)));
    }
    describeSelection();
    showPage(from < shown.length ? from : 0);
  }

  // Back and Reload return to the same view. The page may have been made again, without one of the options.
  function restore() {
    const state = history.state ?? { values: [], start: 0 };
    state.values.forEach((value, n) => {
      controls[n].value = value;
      if (controls[n].selectedIndex < 0) controls[n].selectedIndex = 0;
    });
    update(state.start);
  }

  function remember() {
    history.replaceState({ values: controls.map((control) => control.value), start }, "");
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
      element("th", { scope: "row" }, `${study.systems.indexOf(system) + 1}. `, element("bdi", {}, system.title)),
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
      : "No photo matches. The search finds whole words. To find a part of a word, add *, as in hors*.";
    byId("previous").disabled = start === 0;
    byId("next").disabled = start + PAGE >= shown.length;
    byId("pages").hidden = shown.length <= PAGE;
  }

  function turn(pages) {
    showPage(start + pages * PAGE);
    byId("count").focus();
    scrollTo(0, 0);
    remember();
  }

  // The numbers tell apart titles that begin with the same words.
  const systemOptions = () => study.systems.map((system, n) => new Option(`${n + 1}. ${system.title}`, system.name));
  group.append(new Option("All"), ...groups.map((name) => new Option(groupName(name), `group ${name}`)));
  first.append(new Option("No score", ""), ...systemOptions());
  second.append(new Option("Nothing", ""), ...systemOptions());
  metric.append(...study.metrics.map((name) => new Option(name)));
  document.title = byId("title").textContent = study.title;
  byId("rate-link").hidden = !content.rate;
  byId("group-label").hidden = groups.length < 2;
  byId("second-label").hidden = study.systems.length < 2;
  byId("controls").addEventListener("input", () => {
    update(0);
    remember();
  });
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  restore();
}
