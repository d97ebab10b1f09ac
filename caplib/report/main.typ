// Lays out paper.json. Its strings are placed as text and never evaluated.
#let paper = json("paper.json")

#set document(title: paper.title, date: none)
#set page(
  paper: "a4",
  margin: (x: 3.1cm, y: 2.3cm),
  numbering: "1",
  header: align(center, text(fill: rgb("#d55e00"), weight: "bold", paper.notice)),
)
#set text(font: ("Libertinus Serif", "DejaVu Sans", ..paper.fonts), size: 10pt, lang: "en")
#set par(justify: true, spacing: 1em, leading: 0.58em)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.5em, below: 0.9em)
#show figure: set block(above: 1.3em, below: 1.3em)
#show figure.caption: it => block(width: 100%, align(start, text(size: 9pt, it)))
#show figure.where(kind: table): set figure(supplement: paper.names.table)
#show figure.where(kind: image): set figure(supplement: paper.names.figure)
#set math.equation(numbering: "(1)")
#show figure.where(kind: table): set figure.caption(position: top)

#let formula(item) = box(image(item.file, alt: item.text), baseline: item.depth * 1pt)

#let sentence(spans) = spans.map(span => {
  if span.kind == "reference" { ref(label(span.key)) } else if span.kind == "math" { formula(span) } else { span.text }
}).join()

#let ruled(item) = {
  set text(size: 8pt)
  set par(justify: false)
  table(
    columns: item.columns.map(column => if column.wraps { 1fr } else { auto }),
    align: item.columns.map(column => if column.text { left } else { right }),
    stroke: none,
    inset: (x: 3.5pt, y: 3pt),
    table.hline(stroke: 0.8pt),
    table.header(..item.header.map(strong)),
    table.hline(stroke: 0.4pt),
    ..item.rows.flatten(),
    table.hline(stroke: 0.8pt),
  )
}

#let lay-out(blocks, level: 2, placement: auto) = for item in blocks {
  if item.kind == "heading" {
    heading(level: level, item.text)
  } else if item.kind == "paragraph" {
    set text(dir: if item.from_right { rtl } else { ltr })
    par(sentence(item.spans))
  } else if item.kind == "equation" {
    math.equation(block: true, formula(item))
  } else if item.kind == "figure" {
    let drawing = image(item.file, width: item.width * 5.8in)
    show figure.caption: set text(dir: if item.from_right { rtl } else { ltr })
    [#figure(drawing, caption: sentence(item.caption), placement: placement) #label(item.label)]
  } else {
    let long = item.rows.len() > 25
    show figure: set block(breakable: long)
    show figure.caption: set text(dir: if item.from_right { rtl } else { ltr })
    [#figure(ruled(item), kind: table, caption: sentence(item.caption), placement: if long { none } else { placement }) #label(item.label)]
  }
}

#align(center, par(justify: false, text(size: 17pt, weight: "bold", paper.title)))
#align(center, paper.byline)
#pad(x: 1cm, y: 0.6em, text(size: 9.5pt)[*Abstract.* #sentence(paper.abstract)])

#for section in paper.sections {
  heading(section.title)
  lay-out(section.blocks)
}

#place.flush()
#text(size: 9pt, bibliography("references.bib", title: "References", style: "ieee"))

#if paper.appendix.len() > 0 {
  counter(heading).update(0)
  set heading(numbering: (n, ..) => "Appendix " + numbering("A", n) + ".")
  lay-out(paper.appendix, level: 1, placement: none)
}
