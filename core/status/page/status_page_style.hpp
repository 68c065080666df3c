#pragma once

namespace polydra::core::page {

/// Without one, browsers ask for /favicon.ico.
inline constexpr const char* icon =
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath fill='%233b63d8' d='M1 1h6v6H1zm8 0h6v6H9zM1 9h6v6H1zm8 0h6v6H9z'/%3E%3C/svg%3E";

inline constexpr const char* style = R"(
:root {
  color-scheme: light dark;
  --page: #f4f5f8; --shelf: #e9ebf0; --card: #fff; --line: #d9dce4;
  --text: #1a1e28; --muted: #565e70; --accent: #2f55c7;
  --good: #14683a; --good-bg: #dff3e6; --warn: #7d4e00; --warn-bg: #fdefcf;
  --bad: #a91e1e; --bad-bg: #fde4e2;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1218; --shelf: #161a23; --card: #1e232e; --line: #323949;
    --text: #e7eaf1; --muted: #a2abbd; --accent: #8fabff;
    --good: #74dba0; --good-bg: #163626; --warn: #f4c463; --warn-bg: #3d3012;
    --bad: #ff9d96; --bad-bg: #481e1e;
  }
}
.healthy { --tone: var(--good); --tone-bg: var(--good-bg); }
.degraded { --tone: var(--warn); --tone-bg: var(--warn-bg); }
.unhealthy { --tone: var(--bad); --tone-bg: var(--bad-bg); }
.unknown { --tone: var(--muted); --tone-bg: var(--shelf); }

* { box-sizing: border-box; margin: 0; padding: 0; min-width: 0; }
body {
  max-width: 84rem; margin: auto; padding: 1.25rem clamp(.75rem, 3vw, 2rem);
  background: var(--page); color: var(--text); overflow-wrap: anywhere;
  font: .875rem/1.4 system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
a { color: var(--accent); }
b { font-weight: 600; }
b, small { unicode-bidi: isolate; }
ul { list-style: none; }
h2 { font-size: 1.1rem; }
section, footer, #nothing { margin-top: 1.25rem; }
small, dt, summary, footer, .model, .vacant, #top p, .backend > header p { color: var(--muted); }
small, dt, summary, .model { font-size: .75rem; }
.badge {
  flex: none; padding: .05rem .55rem; border-radius: 1rem; white-space: nowrap;
  background: var(--tone-bg); color: var(--tone); font-size: .75rem; font-weight: 600;
}
.card, #totals div, #attention ul, #claims div, #nothing {
  background: var(--card); border: 1px solid var(--line); border-radius: .5rem;
}
#nothing { padding: 2rem 1rem; text-align: center; }

#top { display: flex; flex-wrap: wrap; gap: 1rem; align-items: center; justify-content: space-between; }
h1 { display: inline; margin-right: .3rem; font-size: 1.7rem; }
h1 + .badge { vertical-align: .25rem; }
#totals { display: flex; flex: 0 1 26rem; gap: .5rem; }
#totals div { flex: 1; padding: .45rem .6rem; }
#totals dd { font-size: 1.35rem; font-weight: 600; }

#attention ul, #claims div { margin-top: .5rem; }
#attention li { display: flex; gap: .75rem; align-items: baseline; padding: .5rem .75rem; }
#attention li + li, tbody tr { border-top: 1px solid var(--line); }
#attention .badge { width: 6rem; text-align: center; }

.backend > header { display: flex; flex-wrap: wrap; gap: 0 .6rem; align-items: baseline; }
.shelves { display: flex; flex-wrap: wrap; gap: .6rem; margin-top: .5rem; }
.shelf {
  flex: var(--cards) 1 calc(var(--cards) * 16rem); max-width: calc(var(--cards) * 26rem);
  display: flex; flex-direction: column; padding: .4rem .5rem .5rem;
  background: var(--shelf); border-radius: .75rem;
}
/* A very large node is laid out only as it is scrolled to. */
.shelf:nth-child(n + 33), .card:nth-child(n + 65) {
  content-visibility: auto; contain-intrinsic-height: auto 14rem;
}
h3 { margin: 0 .25rem .3rem; color: var(--muted); font-size: .75rem; }
.shelf > ul {
  flex: 1; display: grid; gap: .5rem;
  grid-template-columns: repeat(auto-fit, minmax(min(14.5rem, 100%), 1fr));
}

.card { display: flex; flex-direction: column; gap: .4rem; padding: .6rem .75rem; }
.card:not(.healthy) { border-color: var(--tone); }
.card > header { display: flex; gap: .5rem; align-items: baseline; justify-content: space-between; }
h4 { font-size: 1rem; }
.model { margin-top: -.45rem; }
.reason { padding: .3rem .5rem; border-radius: .3rem; background: var(--tone-bg); color: var(--tone); }
.holders li { padding-left: .5rem; border-left: 3px solid var(--accent); }
.holders li + li { margin-top: .25rem; }
.holders small:first-child { display: block; }
.gauges { display: grid; grid-template-columns: 5fr 7fr; gap: .3rem .75rem; }
.bar, .bar span { display: block; height: .25rem; border-radius: .25rem; background: var(--line); }
.bar span { background: var(--accent); }
details { margin-top: auto; font-size: .75rem; }
summary { cursor: pointer; }
details dl { max-height: 18rem; overflow-y: auto; }
details div { display: grid; grid-template-columns: 2fr 3fr; gap: 0 .5rem; margin-top: .2rem; }
details dd { grid-column: 2; }

#claims div { overflow-x: auto; }
table { width: 100%; min-width: 36rem; border-collapse: collapse; }
th, td { padding: .4rem .75rem; text-align: left; vertical-align: top; }
thead th { color: var(--muted); font-size: .75rem; }
tbody th { font-weight: 600; }

@media (max-width: 34rem) {
  .shelf { flex-basis: 100%; max-width: none; }
  #attention li { flex-direction: column; gap: .2rem; }
}
)";

}  // namespace polydra::core::page
