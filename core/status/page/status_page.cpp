#include "core/status/page/status_page.hpp"

#include <fmt/chrono.h>

#include <algorithm>

#include "core/status/page/devices.hpp"

namespace polydra::core {
namespace page {
namespace {

constexpr int refresh_seconds = 10;
// When every chip of a host fails, the list must not push the cause off the screen.
constexpr std::size_t max_unhealthy_listed = 12;

// Without an icon, browsers request /favicon.ico.
constexpr const char* icon =
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath fill='%233b63d8' d='M1 1h6v6H1zm8 0h6v6H9zM1 9h6v6H1zm8 0h6v6H9z'/%3E%3C/svg%3E";

// The build generates this string literal from style.css.
constexpr const char* style =
#include "status_page_style.inc"
    ;

/// The key is the backend's name.
using Layouts = std::map<std::string, Layout>;

std::vector<const Card*> chips_in(const Layouts& layouts) {
  std::vector<const Card*> chips;
  for (const auto& entry : layouts) {
    for (const auto& group : entry.second.groups) {
      for (const auto& card : group.cards) chips.push_back(&card);
    }
  }
  return chips;
}

std::string time_of_day(std::time_t time) { return fmt::format("{:%T} UTC", fmt::gmtime(time)); }

std::string claim_name(const ClaimReport& claim) {
  return claim.name.empty() ? claim.uid : claim.namespace_name + "/" + claim.name;
}

Markup attention_item(Health health, std::string_view word, const Markup& text) {
  return markup("<li>{}<p>{}</p></li>", badge(health, word), text);
}

Markup unhealthy_item(const Card& card) {
  const auto& report = *card.report;
  auto text = markup("<b>{}</b> of {}{}", report.device.name, report.backend,
                     if_any(": <bdi>{}</bdi>", report.health.reason));
  for (const auto& holder : report.holders) text += markup("<br>Held by {}", render_holder(holder));
  return attention_item(report.health.health, to_string(report.health.health), text);
}

/// Lists the chips that are not healthy. Those in use come first, and then the least healthy.
Markup unhealthy_items(std::vector<const Card*> chips) {
  std::erase_if(chips, [](const Card* card) {
    return card->report->health.health == Health::healthy || card->report->excluded;
  });
  std::ranges::stable_sort(chips, std::greater(), [](const Card* card) {
    return std::pair(card->in_use(), card->report->health.health);
  });
  Markup items;
  const auto listed = std::min(chips.size(), max_unhealthy_listed);
  for (std::size_t i = 0; i < listed; ++i) items += unhealthy_item(*chips[i]);
  if (listed < chips.size()) {
    items += markup("<li><p>And {} more, below.</p></li>", chips.size() - listed);
  }
  return items;
}

Markup attention(const NodeReport& report, const std::vector<const Card*>& chips) {
  Markup items;
  for (const auto& problem : report.readiness.problems) {
    items += attention_item(Health::unhealthy, "not ready", markup("{}", problem));
  }
  for (const auto& claim : report.claims) {
    if (claim.problem.empty() && claim.state != "failing") continue;
    items += attention_item(Health::unhealthy, claim.state,
                            markup("Claim <b>{}</b>{}: {}", claim_name(claim),
                                   if_any(" of pod <b>{}</b>", join(claim.pods)), claim.problem));
  }
  items += unhealthy_items(chips);
  for (const auto& note : report.readiness.notes) {
    items += attention_item(Health::unknown, "note", markup("{}", note));
  }
  return if_any(R"(<section id="attention"><h2>Needs attention</h2><ul>{}</ul></section>)", items);
}

Markup totals(const NodeReport& report, const std::vector<const Card*>& chips) {
  const auto healthy = std::ranges::count(
      chips, Health::healthy, [](const Card* card) { return card->report->health.health; });
  return markup(
      R"(<dl id="totals"><div><dt>Chips</dt><dd>{}</dd></div><div><dt>Healthy</dt><dd>{}</dd></div>)"
      "<div><dt>In use</dt><dd>{}</dd></div><div><dt>Claims</dt><dd>{}</dd></div></dl>",
      chips.size(), healthy, std::ranges::count_if(chips, &Card::in_use), report.claims.size());
}

Markup card_group(const Markup& title, const std::vector<Card>& cards) {
  Markup items;
  for (const auto& card : cards) items += render_card(card);
  return markup(R"(<div class="group" style="--cards:{}"><h3>{}</h3><ul>{}</ul></div>)",
                cards.size(), title, items);
}

Markup card_groups(const Layout& layout) {
  Markup all;
  for (const auto& one : layout.groups) {
    all += card_group(markup("{}", one.path.empty() ? "Chips" : join(one.path, " › ")), one.cards);
  }
  if (!layout.combined.empty()) all += card_group(markup("Made of several chips"), layout.combined);
  return if_any(R"(<div class="groups">{}</div>)", all);
}

Markup backend_section(const BackendReport& backend, const Layout& layout) {
  std::vector<std::string> facts{backend.driver, backend.version};
  if (backend.restarts > 0) facts.push_back(fmt::format("restarts: {}", backend.restarts));
  if (layout.groups.empty()) {
    facts.emplace_back("no devices");
  } else if (backend.readings_time != 0) {
    facts.push_back("read at " + time_of_day(backend.readings_time));
  }
  std::erase(facts, "");
  return markup(
      R"(<section class="backend"><header><h2>{}</h2>{}<p>{}</p></header>{}{}</section>)",
      backend.name, backend.up ? Markup{} : badge(Health::unhealthy, "down"), join(facts, " · "),
      if_any(R"(<p class="reason unhealthy">{}</p>)", backend.problem), card_groups(layout));
}

Markup backend_sections(const NodeReport& report, const Layouts& layouts) {
  auto backends = report.backends;
  for (const auto& entry : layouts) {
    if (std::ranges::count(backends, entry.first, &BackendReport::name) > 0) continue;
    backends.push_back(
        {.name = entry.first, .problem = "this backend is no longer installed or enabled"});
  }
  std::ranges::stable_sort(backends, std::less(), [&](const BackendReport& backend) {
    return layouts.at(backend.name).groups.empty();
  });
  Markup sections;
  if (report.devices.empty()) {
    sections = markup(R"(<p id="nothing">This node has no devices. If it should, run )"
                      "<code>polydra doctor</code> on it.</p>");
  }
  for (const auto& backend : backends)
    sections += backend_section(backend, layouts.at(backend.name));
  return sections;
}

Markup claims_table(const std::vector<ClaimReport>& claims) {
  Markup rows;
  for (const auto& claim : claims) {
    const auto health = claim.state == "prepared"  ? Health::healthy
                        : claim.state == "failing" ? Health::unhealthy
                                                   : Health::unknown;
    rows +=
        markup(R"(<tr><th scope="row">{}</th><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>)",
               claim_name(claim), badge(health, claim.state), join(claim.pods), claim.backend,
               join(claim.devices));
  }
  return if_any(
      R"(<section id="claims"><h2>Claims</h2><div role="region" aria-label="Claims" tabindex="0">)"
      R"(<table><thead><tr><th scope="col">Claim</th><th scope="col">State</th>)"
      R"(<th scope="col">Pods</th><th scope="col">Backend</th><th scope="col">Devices</th></tr>)"
      "</thead><tbody>{}</tbody></table></div></section>",
      rows);
}

Markup head(const NodeReport& report, Refresh refresh) {
  const bool ready = report.readiness.problems.empty();
  return markup(
      R"(<head><meta charset="utf-8">)"
      R"(<meta name="viewport" content="width=device-width,initial-scale=1">{})"
      R"(<title>{}{} · Polydra</title><link rel="icon" href="{}"><style>{}</style></head>)",
      refresh == Refresh::paused
          ? Markup{}
          : markup(R"(<meta http-equiv="refresh" content="{}">)", refresh_seconds),
      ready ? "" : "Not ready: ", report.node_name, icon, Markup{style});
}

// Links are relative, so that they work through the API server's proxy.
Markup page_header(const NodeReport& report, Refresh refresh) {
  const bool ready = report.readiness.problems.empty();
  const auto pause = refresh == Refresh::paused
                         ? markup(R"(paused · <a href="./">Resume</a>)")
                         : markup(R"(refreshes every {} s · <a href="?{}">Pause</a>)",
                                  refresh_seconds, paused_parameter);
  return markup(R"(<div><p>Polydra {} · {} mode</p><h1>{}</h1> {}<p>{} · {}</p></div>)",
                report.version, to_string(report.mode), report.node_name,
                ready ? badge(Health::healthy, "ready") : badge(Health::unhealthy, "not ready"),
                time_of_day(std::time(nullptr)), pause);
}

Markup document(const NodeReport& report, Refresh refresh) {
  std::set<std::string> backends;
  for (const auto& backend : report.backends) backends.insert(backend.name);
  for (const auto& device : report.devices) backends.insert(device.backend);
  Layouts layouts;
  for (const auto& name : backends) layouts.emplace(name, lay_out(report, name));
  const auto chips = chips_in(layouts);
  return markup(
      "<!DOCTYPE html>\n"
      R"(<html lang="en">{}<body><header id="top">{}{}</header><main>{}{}{}</main><footer>)"
      R"(<a href="metrics">Metrics</a> · <a href="readyz">Readiness</a></footer></body></html>)"
      "\n",
      head(report, refresh), page_header(report, refresh), totals(report, chips),
      attention(report, chips), backend_sections(report, layouts), claims_table(report.claims));
}

}  // namespace
}  // namespace page

std::string render_status_page(const NodeReport& report, Refresh refresh) {
  return page::document(report, refresh).html;
}

}  // namespace polydra::core
