// Blind rating. A rater's choices are kept in the browser by each item's code, and saved as a CSV file.
{
  const items = study.items.map(([code, place, ...systems]) => ({ code, place, systems }));
  const CURRENT = "caplib-rater";
  let rater = "";
  let choices = new Map(); // an item's code → "left", "right" or "tie", in the order of rating
  let item;

  function stored(action) {
    try {
      return action(localStorage);
    } catch {
      byId("unsaved").hidden = false;
      return null;
    }
  }

  const storeKey = () => `caplib-ratings:${rater.toLowerCase()}`;
  const load = () => new Map(stored((store) => JSON.parse(store.getItem(storeKey()) ?? "[]")) ?? choices);
  const rated = () => items.filter((each) => choices.has(each.code));

  // Another tab may have added choices, so they are read again before each change.
  function change(edit) {
    if (byId("unsaved").hidden) choices = load();
    edit();
    stored((store) => store.setItem(storeKey(), JSON.stringify([...choices])));
    showItem();
  }

  // The side is a hash of the rater and the item: random between raters, and the same after a reload.
  function sides({ code, systems }) {
    let hash = 0x811c9dc5;
    for (const letter of rater.toLowerCase() + code) hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193);
    hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
    return (hash < 0 ? [...systems].reverse() : systems).map((number) => study.systems[number]);
  }

  function showItem() {
    byId("sign-in").hidden = Boolean(rater);
    byId("rating").hidden = !rater;
    item = rater && items.find((each) => !choices.has(each.code));
    const done = rated().length;
    byId("progress").textContent = `${rater}: ${done} of ${items.length} rated.${item ? "" : " Thank you! Now save the CSV."}`;
    byId("undo").disabled = byId("save").disabled = !done;
    byId("item").hidden = !item;
    if (!item) return;
    showPhoto(byId("rated-photo"), item.place);
    sides(item).forEach((system, side) => {
      const caption = byId(side ? "right" : "left").lastElementChild;
      // A capital or a full stop would give away a system that writes them.
      caption.textContent = system.captions[item.place].toLowerCase().replace(/[\s.。]+$/, "") || "(no caption)";
      caption.lang = study.lang;
    });
  }

  function signIn(name) {
    rater = name.trim();
    choices = new Map();
    stored((store) => store.setItem(CURRENT, rater));
    choices = load();
    showItem();
  }

  function choose(choice) {
    if (item) change(() => choices.set(item.code, choice));
  }

  function undo() {
    const ours = new Set(items.map((each) => each.code)); // the browser may hold another study's choices too
    change(() => choices.delete([...choices.keys()].findLast((code) => ours.has(code))));
  }

  // A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
  const cell = (text) => `"${text.replace(/^\s*[=+\-@＝＋－＠]/, "'$&").replaceAll('"', '""')}"`;

  function save() {
    const rows = rated().map((each) =>
      [rater, each.code, study.photos[each.place].id, ...sides(each).map((system) => system.name), choices.get(each.code)].map(cell),
    );
    const lines = ["\ufeffrater,item,image_id,left,right,choice", ...rows.map((row) => row.join(",")), ""];
    const href = URL.createObjectURL(new Blob([lines.join("\n")], { type: "text/csv" }));
    element("a", { href, download: `ratings-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv` }).click();
  }

  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(byId("rater").value);
    byId("progress").focus();
  });
  for (const choice of ["left", "right", "tie"]) {
    byId(choice).addEventListener("click", (event) => event.detail < 2 && choose(choice)); // a double click rates one item
  }
  byId("undo").addEventListener("click", undo);
  byId("save").addEventListener("click", save);
  byId("sign-out").addEventListener("click", () => {
    signIn((byId("rater").value = ""));
    byId("rater").focus();
  });
  addEventListener("keydown", (event) => {
    const choice = { 1: "left", 2: "right", 3: "tie" }[event.code.replace(/^(Digit|Numpad)/, "")];
    const plain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (choice && plain && !byId("blind-view").hidden) choose(choice);
  });
  signIn(stored((store) => store.getItem(CURRENT)) ?? "");
}
