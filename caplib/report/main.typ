// Lays out paper.json. Its strings are placed as text and never evaluated.
#let paper = json("paper.json")

#set document(title: paper.title, date: none)
#set page(
  paper: "a4",
  margin: (x: 3.1cm, y: 2.6cm),
  numbering: "1",
  header: if paper.demo { align(center, text(fill: rgb("#d55e00"), weight: "bold")[DEMO PROFILE: drawn scenes, not a result]) },
)
#set text(font: ("Libertinus Serif", "DejaVu Sans", ..paper.fonts), size: 10.5pt, lang: "en")
#set par(justify: true)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.5em, below: 0.9em)
#show figure: set block(above: 1.3em, below: 1.3em)
#show figure.caption: it => block(width: 100%, align(left, text(size: 9pt, it)))
#show figure.where(kind: table): set figure.caption(position: top)

#let sentence(parts) = parts.map(part => {
  if type(part) == str { part } else if "cite" in part { cite(label(part.cite)) } else { ref(label(part.ref)) }
}).join()

#let ruled(item) = {
  set text(size: 8pt)
  set par(justify: false)
  table(
    columns: item.columns.map(column => if column.wraps { 1fr } else { auto }),
    align: item.columns.map(column => if column.text { left } else { right }),
    stroke: none,
    inset: (x: 3pt, y: 3pt),
    table.hline(stroke: 0.8pt),
    table.header(..item.header.map(strong)),
    table.hline(stroke: 0.4pt),
    ..item.rows.flatten(),
    table.hline(stroke: 0.8pt),
  )
  block(above: 0.7em, width: 100%, align(left, text(size: 7.5pt, item.notes.join(" "))))
}

#align(center, par(justify: false, text(size: 17pt, weight: "bold", paper.title)))
#align(center)[Built by caplib from its results files]
#pad(x: 1cm, y: 0.6em, text(size: 9.5pt)[*Summary.* #paper.summary.join(" ")])

#for section in paper.sections {
  place.flush()
  heading(section.title)
  for item in section.blocks {
    if item.kind == "heading" {
      heading(level: 2, item.text)
    } else if item.kind == "paragraph" {
      par(sentence(item.parts))
    } else if item.kind == "bullet" {
      list(sentence(item.parts))
    } else if item.kind == "figure" {
      [#figure(image(item.file, width: item.width * 100%), caption: item.caption, placement: auto) #label(item.label)]
    } else {
      show figure: set block(breakable: item.rows.len() > 20)
      [#figure(ruled(item), kind: table, caption: item.caption) #label(item.label)]
    }
  }
}

#place.flush()
#set text(size: 9pt)
#bibliography("references.bib", title: "References", style: "ieee")
