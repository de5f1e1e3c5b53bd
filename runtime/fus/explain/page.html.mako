<%def name="svg(figure)">\
<svg viewBox="0 0 ${round(figure.width)} ${round(figure.height)}" width="${round(figure.width)}" role="img" aria-label="${figure.description}">
% for mark in figure.marks:
<${mark.tag} class="${mark.style}"\
  % for name, value in mark.attributes.items():
 ${name}="${value}"\
  % endfor
>${mark.text}\
  % if mark.tip:
<title>${mark.tip}</title>\
  % endif
</${mark.tag}>
% endfor
</svg>\
</%def>\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${explanation.name}: fus explain</title>
<style>
:root {
  color-scheme: light dark;
  --page: #f4f5f7; --card: #fff; --ink: #1c2330; --faint: #5d6778; --rule: #dde1e8; --tint: 20%;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root { --page: #11141a; --card: #1a1f28; --ink: #e4e8ef; --faint: #a0aabb; --rule: #303846; --tint: 30%; }
}
.k0 { --hue: #3b82f6; } .k1 { --hue: #f08c1a; } .k2 { --hue: #16a97a; } .k3 { --hue: #d9539c; }
.k4 { --hue: #8b68ee; } .k5 { --hue: #bfa50f; } .k6 { --hue: #17a9c4; } .k7 { --hue: #e5534b; }
.read { --hue: #17a9c4; } .written { --hue: #d9539c; } .own { --hue: #bfa50f; } .uniform { --hue: #8690a2; }

* { box-sizing: border-box; }
body { max-width: 1280px; margin: 0 auto; padding: 28px 20px; background: var(--page); color: var(--ink);
  font: 14px/1.5 system-ui, sans-serif; }
h1 { margin: 0; font-size: 28px; overflow-wrap: anywhere; }
h2 { margin: 0 0 4px; font-size: 16px; }
p { margin: 0 0 12px; color: var(--faint); }
section { min-width: 0; margin-bottom: 16px; padding: 16px 20px; border: 1px solid var(--rule);
  border-radius: 10px; background: var(--card); }
.headlines { display: grid; grid-template-columns: repeat(auto-fit, minmax(200px, 1fr)); gap: 0 16px; }
.headlines section { color: var(--faint); }
.headlines b { display: block; font-size: 22px; color: var(--ink); }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 0 16px; }
.columns > div { min-width: 0; display: flex; flex-direction: column; }
.columns > div > section:last-child { flex: 1; }
.graph { display: flex; flex-direction: column; }
.scrolls { max-height: 960px; margin: auto 0; overflow: auto; }
.times { display: grid; grid-template-columns: max-content 1fr max-content; gap: 3px 12px; align-items: center;
  max-height: 330px; overflow: auto; font-size: 13px; }
.times a { color: inherit; text-decoration-color: var(--rule); }
.times i { height: 12px; min-width: 2px; border-radius: 3px; background: var(--hue); }
.times span { text-align: right; font-variant-numeric: tabular-nums; }
.kernel { border-left: 5px solid var(--hue); }
.source { max-height: 340px; margin: 6px 0 12px; padding: 6px 0; overflow: auto; border-radius: 6px; background: var(--page); }
table { width: 100%; border-collapse: collapse; font: 12px/1.6 var(--mono); }
td { padding: 0 8px; vertical-align: top; color: var(--faint); }
td:first-child { width: 1%; text-align: right; white-space: nowrap; }
td:last-child, .simulated td { text-align: right; }
td.code { color: var(--ink); overflow-wrap: anywhere; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; margin: 0; }
dt { color: var(--faint); } dd { margin: 0; } dd:last-child { font-style: italic; }
.key { margin: 8px 0 0; font-size: 12px; text-align: center; }
.key span { margin: 0 7px; white-space: nowrap; }
.key i { display: inline-block; width: 18px; margin-right: 5px; vertical-align: middle; }
.key .tile { height: 10px; border: 1px solid var(--hue); border-radius: 2px;
  background: color-mix(in srgb, var(--hue) var(--tint), var(--card)); }
.key .chip { border-top: 1px solid; } .key .global { border-top: 2px solid var(--ink); }
.key .edge.uniform { border-top: 1px dashed; }

svg { display: block; max-width: 100%; height: auto; margin: 0 auto; }
svg text { dominant-baseline: central; fill: var(--ink); font: 11px var(--mono); pointer-events: none; }
svg .name, svg .middle { text-anchor: middle; } svg .end { text-anchor: end; }
svg .strong { font-weight: 700; } svg .faint, svg .tick { fill: var(--faint); }
svg .tick { paint-order: stroke; stroke: var(--card); stroke-width: 3; }
svg .heading { fill: var(--faint); font: 12px system-ui, sans-serif; }
svg .box, svg .area { fill: color-mix(in srgb, var(--hue) var(--tint), var(--card)); stroke: var(--hue); }
svg .point, svg .number { fill: var(--hue); font-weight: 700; } svg .point { stroke: var(--card); }
svg .box:hover, svg .output { stroke-width: 2.5; }
svg .argument { fill: var(--card); stroke: var(--faint); rx: 17px; }
svg .argument.uniform, svg .edge.uniform, svg .limit { stroke-dasharray: 4 3; }
svg .edge, svg .limit, svg .roof { fill: none; stroke: var(--faint); }
svg .edge.global, svg .roof { stroke: var(--ink); stroke-width: 1.8; }
svg .frame, svg .rule { fill: none; stroke: var(--rule); }
</style>
</head>
<body>
<h1>${explanation.name}</h1>
<p>${explanation.setting}. Every time comes from the planner's model; <code>fus bench</code> measures.</p>
<div class="headlines">
% for meaning, figure in headlines.items():
  <section><b>${figure}</b>${meaning}</section>
% endfor
</div>

% if comparison:
<section class="simulated">
  <h2>Simulation</h2>
  <p>${comparison.heading}.</p>
  <div class="source"><table>
    <tr><td></td>
  % for column in columns:
      <td>${column}</td>
  % endfor
    </tr>
  % for name, cells in comparison.rows.items():
    <tr><td>${name}</td>
    % for cell in cells:
      <td class="code">${cell}</td>
    % endfor
    </tr>
  % endfor
  </table></div>
  % for finding in comparison.findings:
  <div>${finding}</div>
  % endfor
</section>
% endif

<div class="columns">
  <div><section class="graph">
    <h2>Graph</h2>
    <p>${graph.description} Outputs have a heavy border.</p>
    <div class="scrolls">${svg(graph)}</div>
    <p class="key"><span><i class="edge global"></i>through global memory</span>
      <span><i class="edge chip"></i>on the chip</span> <span><i class="edge uniform"></i>uniform</span></p>
  </section>
% if buffers:
  <section><h2>Global buffers</h2><p>${buffers.description}</p>${svg(buffers)}</section>
% endif
  </div>
  <div>
% if roofline:
    <section><h2>Roofline</h2><p>${roofline.description}</p>${svg(roofline)}</section>
% endif
    <section>
      <h2>Predicted time</h2>
      <div class="times">
% for kernel, _ in kernels:
        <a href="#kernel-${kernel.number}">kernel ${kernel.number}</a>
        <i class="${colour(kernel.number)}" style="width: ${f"{kernel.seconds / slowest.seconds:.1%}"}"></i>
        <span>${duration(kernel.seconds)}</span>
% endfor
      </div>
    </section>
% if bounds:
    <section>
      <h2>What bounds kernel ${slowest.number}</h2>
      <p>The share of its time that each resource would take alone.</p>
      <div class="times ${colour(slowest.number)}">
% for name, share in bounds.items():
        <a>${name}</a><i style="width: ${f"{share:.1%}"}"></i><span>${f"{share:.0%}"}</span>
% endfor
      </div>
    </section>
% endif
  </div>
</div>

% for kernel, memory in kernels:
<section class="kernel ${colour(kernel.number)} columns" id="kernel-${kernel.number}">
  <div>
    <h2>Kernel ${kernel.number}</h2>
    <div class="source"><table>
  % for line in kernel.lines:
      <tr><td>${line.place}</td><td class="code">${line.text}</td><td>${line.calls}</td></tr>
  % endfor
    </table></div>
    <dl>
  % for name, fact in kernel.facts.items():
      <dt>${name}</dt><dd>${fact}</dd>
  % endfor
      <dt>ends here</dt><dd>${kernel.ending}</dd>
    </dl>
  </div>
  % if memory:
  <div>
    ${svg(memory)}
    <p class="key"><span><i class="tile read"></i>read</span> <span><i class="tile uniform"></i>uniform</span>
      <span><i class="tile own"></i>intermediate</span> <span><i class="tile written"></i>written</span></p>
  </div>
  % endif
</section>
% endfor
% if explanation.omission:
<p>${explanation.omission}.</p>
% endif
</body>
</html>
