#include "core/status/page/status_page_card.hpp"

#include "core/status/page/status_page_readings.hpp"

namespace polydra::core::page {
namespace {

Markup holder_lines(const DeviceReport& report, const Markup& lead) {
  Markup lines;
  for (const auto& holder : report.holders) {
    if (holder.via.empty()) lines += markup("<li>{}{}</li>", lead, render_holder(holder));
  }
  return lines;
}

Markup use_of(const Card& card) {
  auto lines = holder_lines(*card.report, {});
  for (const auto* whole : card.wholes) {
    lines += holder_lines(*whole, markup("<small>with all of {}</small>", whole->device.name));
  }
  for (const auto* part : card.parts) {
    lines += holder_lines(*part, markup("<small>{}</small>", part->device.name));
  }
  if (!lines.empty()) return markup(R"(<ul class="holders" aria-label="Holders">{}</ul>)", lines);
  return markup(R"(<p class="vacant">{}</p>)",
                card.report->excluded ? "Excluded by the configuration" : "No holder");
}

Markup reasons(const Card& card) {
  const auto& own = card.report->health;
  auto lines = if_any(R"(<p class="reason">{}</p>)", own.reason);
  for (const auto* part : card.parts) {
    if (part->health.health <= own.health) continue;
    lines += markup(R"(<p class="reason"><bdi>{}</bdi> is {}: {}</p>)", part->device.name,
                    to_string(part->health.health), part->health.reason);
  }
  return lines;
}

Markup fact(std::string_view name, std::string_view value) {
  return value.empty() ? Markup{} : markup("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
}

Markup details(const Card& card) {
  const auto& device = card.report->device;
  auto rows = fact("id", device.hardware_id);
  rows += fact("PCI", device.pci_address);
  rows += fact("driver", device.driver_version);
  rows += fact("firmware", device.firmware_version);
  Markup parts;
  for (const auto* part : card.parts) parts += markup("<dd>{}</dd>", part->device.name);
  rows += if_any("<div><dt>parts</dt>{}</div>", parts);
  rows += all_readings(card.report->readings);
  const auto count = card.parts.empty() ? Markup{} : markup(" · {} parts", card.parts.size());
  return markup("<details><summary>Details{}</summary><dl>{}</dl></details>", count, rows);
}

}  // namespace

Markup badge(Health health, std::string_view word) {
  return markup(R"(<span class="badge {}">{}</span>)", to_string(health), word);
}

Markup render_holder(const Holder& holder) {
  const auto& name = holder.pod.empty() ? holder.claim : holder.pod;
  std::vector<std::string> notes;
  if (holder.pod.empty()) notes.emplace_back("a claim whose pod is not known");
  if (!holder.container.empty()) notes.push_back("container " + holder.container);
  if (holder.admin) notes.emplace_back("admin access");
  if (holder.stranded)
    notes.push_back(std::string("stranded, since it cannot start: ") + stranded_fix);
  return markup("<b>{}{}</b>{}", if_any("{}/", holder.namespace_name), name,
                if_any(" <small>{}</small>", join(notes)));
}

Markup render_card(const Card& card) {
  const auto& report = *card.report;
  const auto* health = to_string(report.health.health);
  return markup(
      R"(<li class="card {}"><header><h4>{}</h4>{}</header><p class="model">{}{}</p>{}{}{}{}</li>)"
      "\n",
      health, report.device.name, badge(report.health.health, health), report.device.model,
      report.present ? "" : " (missing)", reasons(card), use_of(card),
      if_any(R"(<dl class="gauges">{}</dl>)", main_readings(report.readings)), details(card));
}

}  // namespace polydra::core::page
