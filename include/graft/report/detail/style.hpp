#pragma once

#include <string_view>

namespace graft::page::detail {

inline constexpr std::string_view style_sheet = R"css(
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f6f7f9; --ink: #1b1f27; --quiet: #5a6372; --rule: #dde1e7;
  --before: #98a1af; --after: #2563c9; --own: #b85300; --good: #17743a; --doubt: #8a5d00; --bad: #c1252d;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #12151b; --panel: #1b2029; --ink: #e5e8ee; --quiet: #9ba5b4; --rule: #313845;
    --before: #6c7686; --after: #6ba1f7; --own: #f5a04d; --good: #57c47f; --doubt: #e0b341; --bad: #ff7d82;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 68rem; margin: 0 auto; padding: 2rem 1.25rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; print-color-adjust: exact;
}
h1 { margin: 0; font-size: 1.6rem; line-height: 1.25; }
h2 { margin: 2.25rem 0 .5rem; font-size: 1.15rem; }
h3 { display: flex; gap: .6rem; align-items: baseline; margin: 0; font-size: 1rem; }
p { margin: .35rem 0; }
code, pre { font: .9em/1.4 ui-monospace, monospace; unicode-bidi: isolate; }
pre { margin: .5rem 0; padding: .75rem; border-radius: 8px; background: var(--panel); white-space: pre-wrap; }
summary { margin-top: .5rem; color: var(--after); cursor: pointer; }
footer { margin-top: 2rem; padding-top: .5rem; border-top: 1px solid var(--rule); }
.quiet { color: var(--quiet); }
p.quiet { font-size: .9em; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.low { color: var(--bad); font-weight: 600; }
.absence, .notice { padding: .5rem .75rem; border-radius: 8px; background: var(--panel); }
.notice { color: var(--doubt); font-weight: 600; }

.verdict { margin: 1.25rem 0 1rem; padding: .7rem 1rem; border-left: 5px solid var(--tone); border-radius: 8px; }
.verdict strong { color: var(--tone); font-size: 1.15rem; }
.verdict p, .verdict ul { margin: .1rem 0; }
.verdict ul { padding-left: 1.2rem; }
.passed { --tone: var(--good); }
.doubtful { --tone: var(--doubt); }
.failed { --tone: var(--bad); }
.verdict, .tile, article { background: var(--panel); break-inside: avoid; }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(16rem, 100%), 1fr)); gap: 1rem; }
.tile, article { padding: .9rem 1rem; border-radius: 8px; }
.tile h2 { margin: 0; color: var(--quiet); font-size: .9em; }
.headline { margin: 0 0 .35rem; font-size: 1.55rem; font-weight: 650; }
.pair { display: grid; grid-template-columns: auto 1fr auto; gap: .1rem .6rem; align-items: center; font-size: .9em; }
.bar { display: block; min-width: 4rem; }
.bar span { display: block; min-width: 1px; height: .6rem; border-radius: 2px; }
.before { background: var(--before); }
.after { background: var(--after); }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .9em; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--rule); text-align: left; }
th { color: var(--quiet); white-space: nowrap; }
td { overflow-wrap: normal; }
td.name, td.remark { min-width: 6rem; overflow-wrap: anywhere; }
td.remark { padding-left: 1rem; color: var(--quiet); }
th.remark { padding-left: 1rem; }
td.shape { white-space: nowrap; }

.legend { display: flex; flex-wrap: wrap; gap: .1rem 1.25rem; margin: .5rem 0; padding: 0; list-style: none; font-size: .9em; }
.swatch { display: inline-block; width: 1rem; height: .6rem; margin-right: .4rem; vertical-align: middle; }
.swatch.own { width: .5rem; height: .5rem; margin: 0 .65rem 0 .25rem; border-radius: 50%; background: var(--own); }
.swatch.accumulated { height: 2px; background: var(--after); }
.swatch.counts { background: var(--after); opacity: .75; }
.swatch.outline { height: 1px; background: var(--ink); }
.swatch.range { border: solid var(--own); border-width: 0 1px; background: #f5a04d30; }
svg { overflow: visible; }
svg text { fill: var(--quiet); font-size: 11px; }
path { fill: none; vector-effect: non-scaling-stroke; }
.layer-chart { padding: .75rem .5rem 2rem 4rem; }
.layer-chart > svg { display: block; width: 100%; height: 15rem; }
line.grid { stroke: var(--rule); }
line.limit { stroke: var(--bad); stroke-dasharray: 4 4; opacity: .6; }
path.accumulated { stroke: var(--after); stroke-width: 2; stroke-linejoin: round; }
circle.own, .pin circle { fill: var(--own); }
.pin circle { stroke: var(--page); }
.pin text { fill: var(--page); font-weight: 700; text-anchor: middle; }
rect.hover { fill: var(--ink); fill-opacity: 0; }
rect.hover:hover { fill-opacity: .08; }

article { margin-top: .75rem; }
article:target { outline: 2px solid var(--own); }
.rank { flex: none; width: 1.5em; border-radius: 50%; background: var(--own); color: var(--page); font-size: .85em; text-align: center; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(17rem, 100%), 1fr)); gap: 0 1.5rem; }
figure { display: grid; grid-row: span 3; grid-template-rows: subgrid; margin: .4rem 0 0; font-size: .9em; }
figure p { margin: 0; }
.remedy code { user-select: all; overflow-wrap: anywhere; }
figcaption code { font-size: .8em; }
.histogram { width: 100%; height: 4.5rem; margin: .3rem 0 1.3rem; }
path.counts { fill: var(--after); fill-opacity: .75; }
path.outline { stroke: var(--ink); stroke-opacity: .7; }
rect.range { fill: #f5a04d30; }
line.range { stroke: var(--own); }

@media (max-width: 44rem) {
  body { padding: 1rem .75rem; }
  h1 { font-size: 1.3rem; }
  th, td { padding: .3rem; }
  .wide { display: none; }
  circle.own { r: 2px; }
}
)css";

}  // namespace graft::page::detail
