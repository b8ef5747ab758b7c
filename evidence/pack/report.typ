// The layout of the PDF. All text arrives as JSON strings, which Typst never reads as markup.
#let report = json(bytes(sys.inputs.report))

#let ink = rgb("#1c2430")
#let navy = rgb("#1f3a5f")
#let muted = rgb("#566170")
#let rule = rgb("#d9dee5")
#let tones = (
  alert: (colour: rgb("#b3261e"), symbol: "◆"),
  watch: (colour: rgb("#8f5a00"), symbol: "▲"),
  clear: (colour: rgb("#1e6b45"), symbol: "✓"),
  info: (colour: navy, symbol: "■"),
  insufficient_data: (colour: muted, symbol: "○"),
)

// A script that needed an installed font takes all its letters from it, so that they join up.
#let western = regex("[\p{Latin}\p{Greek}\p{Cyrillic}\p{Common}\p{Inherited}]")
#let faces(first) = ((name: first, covers: western), (name: "DejaVu Sans", covers: western), ..report.fonts, "DejaVu Sans")
#let sans(size: 7.2pt, ..style, body) = text(font: faces("DejaVu Sans"), size: size, ..style, body)
#let aside(body) = sans(size: 6.8pt, fill: muted, body)

// Lets a word break anywhere, but only if it is wider than the space it has.
#let breaking(body) = layout(space => {
  show regex("[^\s\u{200b}]{12,}"): word => context {
    if measure(word).width > space.width { word.text.clusters().join(sym.zws) } else { word }
  }
  body
})
#let fitted(words) = if words.contains(regex("\S{12}")) { breaking(words) } else { words }

// The product's own advice puts the names of settings and columns between backticks.
#let advice(words) = {
  let pieces = words.split("`")
  if calc.even(pieces.len()) { return words }
  for (place, piece) in pieces.enumerate() {
    if calc.odd(place) { text(font: faces("DejaVu Sans Mono"), size: 0.85em, piece) } else { piece }
  }
}

#let mark(status) = {
  let tone = tones.at(status.tone)
  let weight = if status.tone in ("alert", "watch") { "bold" } else { "regular" }
  text(fill: tone.colour, weight: weight, tone.symbol + sym.space.nobreak + status.text)
}
#let panel(status, body, ..style) = block(
  width: 100%,
  stroke: (left: 2pt + tones.at(status.tone).colour),
  inset: (left: 9pt, y: 3pt),
  ..style,
  body,
)

#set document(title: report.title + ", " + report.period)
#set text(font: faces("Libertinus Serif"), size: 10.5pt, fill: ink, lang: "en", region: "gb", fallback: false, ligatures: false)
#set par(leading: 0.55em, spacing: 0.8em)
#set list(indent: 2pt, spacing: 0.55em)
#set page(
  paper: "a4",
  margin: (x: 19mm, top: 19mm, bottom: 21mm),
  footer: context aside[
    #report.title · #report.period
    #if report.simulated != none [· *Simulated data*]
    #if report.pseudonymised [· Names replaced by pseudonyms]
    #h(1fr) Page #counter(page).display() of #counter(page).final().first()
  ],
)
#show heading.where(level: 1): it => block(above: 24pt, below: 9pt, sticky: true, width: 100%, stroke: (bottom: 0.6pt + navy), inset: (bottom: 5pt), text(size: 16pt, weight: "semibold", fill: navy, it.body))
#show heading.where(level: 2): it => block(above: 15pt, below: 7pt, sticky: true, sans(size: 8.5pt, weight: "bold", fill: navy, it.body))

// Keeps something short on one page.
#let together(body) = layout(space => block(breakable: measure(body, width: space.width).height > 85mm, body))

#let note(words) = if words != "" { block(above: 7pt, breaking(aside(advice(words)))) }

#let figures(part, section) = {
  if part.rows == () and part.note == "" { return }
  let drawn = {
    if part.title != section { heading(level: 2, part.title) }
    if part.rows == () { part.note } else {
      set par(leading: 0.5em)
      sans(table(
        columns: part.columns.map(column => column.width * 1fr),
        align: (x, y) => (if part.columns.at(x).numeric { right } else { left }) + (if y == 0 { bottom } else { top }),
        inset: (x, y) => (left: if x > 0 and not part.columns.at(x).numeric and part.columns.at(x - 1).numeric { 11pt } else { 3.5pt }, right: 3.5pt, y: 4.2pt),
        stroke: (x, y) => (bottom: if y == 0 { 0.6pt + muted } else { 0.4pt + rule }),
        table.header(..part.columns.map(column => text(size: 6.6pt, fill: muted, column.heading))),
        ..part.rows.flatten().map(cell => if type(cell) == str {
          table.cell(breakable: cell.len() > 1000, if cell.ends-with(".") { breaking(advice(cell)) } else { fitted(cell) })
        } else { table.cell(breakable: false, mark(cell)) }),
      ))
      note(part.note)
    }
  }
  block(above: 16pt, if part.rows.len() > 16 { drawn } else { together(drawn) })
}

#let charts(part) = {
  for (number, group) in part.groups.enumerate() {
    block(breakable: false, above: 14pt, {
      if group.title != none { block(below: 8pt, breaking(sans(size: 8.5pt)[#text(weight: "bold", fill: navy, group.title) #h(6pt) #mark(group.status)])) }
      grid(columns: (1fr,) * 3, column-gutter: 8pt, row-gutter: 10pt, ..group.charts.map(chart => {
        block(below: 4pt, sans(chart.title))
        if chart.svg == none {
          block(width: 100%, height: 30mm, stroke: 0.4pt + rule, align(center + horizon, aside[Cannot be computed \ from these records]))
        } else { image(bytes(chart.svg), format: "svg", width: 100%, alt: "Chart: " + chart.title) }
      }))
      if number == 0 { note(part.note) }
    })
  }
}

#let labelled(name, words) = if words != "" { par[#text(weight: "semibold", name + ".") #advice(words)] }
#let reviewed(finding) = {
  labelled("Review", finding.review + ".")
  if finding.remarks != () { list(..finding.remarks) }
}
#let headed(finding, number: "", size: 8.2pt) = block(sticky: true, below: 6pt, sans(size: size)[
  #mark(finding.status) #h(4pt) *#number#finding.heading*
])
#let said(finding) = {
  par(advice(finding.message))
  labelled(report.next_step, finding.next_step)
}
#let numbered(finding, body) = block(above: 14pt, together(panel(finding.status, breaking({
  headed(finding, number: str(finding.number) + ". ")
  set text(size: 10pt)
  set par(spacing: 0.7em)
  body
}))))

#let item(finding) = numbered(finding, {
  said(finding)
  if finding.caution != "" { par(emph(finding.caution)) }
  reviewed(finding)
  if finding.same_cause != "" { par(aside(finding.same_cause)) }
})

#let in-detail(finding) = numbered(finding, {
  for (label, words) in finding.details { labelled(label, words) }
  par(aside(finding.reference))
  for other in finding.related {
    block(above: 11pt, inset: (left: 10pt), together({
      headed(other, size: 7.2pt)
      set text(size: 9.5pt)
      said(other)
      for (label, words) in other.details { labelled(label, words) }
      reviewed(other)
      par(aside(other.reference))
    }))
  }
  note(finding.note)
})

#let summary(shown) = {
  aside(fitted((report.organisation, "As of " + report.as_of).filter(part => part != none).join(" · ")))
  block(above: 10pt, below: 9pt, text(size: 25pt, weight: "semibold", fill: navy, report.title))
  block(below: 14pt, text(size: 15pt, report.period))
  if report.simulated != none { block(width: 100%, inset: 6pt, stroke: (dash: "dashed", thickness: 0.6pt, paint: muted), sans(size: 7.6pt, report.simulated)) }
  panel(report.status, fill: tones.at(report.status.tone).colour.lighten(93%), inset: 11pt, {
    block(below: 8pt, sans(size: 11pt, mark(report.status)))
    breaking(text(size: if report.verdict.len() > 400 { 10pt } else { 13pt }, report.verdict))
    if report.acted != none { block(above: 8pt, text(size: 10pt, report.acted)) }
    block(above: 8pt, text(size: 10pt, report.spot_check))
  })
  heading(level: 2)[All gates together: #report.basis]
  grid(columns: (1fr,) * 3, column-gutter: 7pt, inset: 8pt, stroke: 0.5pt + rule, ..report.headlines.map(line => {
    set block(spacing: 7pt)
    block(sans(size: 7.6pt, line.title))
    block(text(size: 21pt, weight: "semibold", line.value))
    block(sans(mark(line.status)))
    block(aside[#report.previous: #line.before \ #line.threshold])
  }))
  heading(level: 2)[What needs action]
  if report.actions == () { par(report.no_action) }
  for action in report.actions.slice(0, shown) {
    panel(action.status, spacing: 7pt, inset: (left: 9pt, y: 2pt), breaking({
      block(below: 5pt, sans(size: 7.6pt)[#mark(action.status) #h(3pt) *#action.number. #action.heading* #h(3pt) #box(aside[(#action.review)])])
      text(size: 9.5pt)[#action.message #text(weight: "semibold", report.next_step + ".") #advice(action.next_step) #emph(action.caution)]
    }))
  }
  if report.action_count > shown { note(str(report.action_count - shown) + " more under Findings and Controls.") }
  if report.blind_spots != () {
    heading(level: 2)[What this report cannot see]
    text(size: 9.5pt, report.blind_spots.join(" "))
  }
  if report.sign_off != none {
    heading(level: 2)[Sign-off]
    text(size: 9.5pt, fitted(report.sign_off))
  }
}

// Page one holds as many actions as fit above the contents.
#block(height: 100% - 13mm, below: 0pt, layout(space => {
  let fitting = range(report.actions.len(), 0, step: -1).find(shown => measure(summary(shown), width: space.width).height < space.height)
  summary(if fitting == none { 0 } else { fitting })
}))
#align(bottom, block(width: 100%, stroke: (top: 0.4pt + rule), inset: (top: 7pt), context aside(grid(
  columns: (auto,) * 6,
  column-gutter: 1fr,
  row-gutter: 6pt,
  ..query(heading.where(level: 1)).map(found => link(found.location())[#found.body, p. #found.location().page()]),
))))
#pagebreak()

#for section in report.sections {
  heading(level: 1, section.title)
  block(sticky: true, advice(section.introduction))
  for part in section.parts {
    if part.kind == "table" { figures(part, section.title) } else if part.kind == "charts" { charts(part) } else {
      for finding in part.items { if part.kind == "details" { in-detail(finding) } else { item(finding) } }
      if part.note != "" { block(above: 12pt, part.note) }
    }
  }
}
