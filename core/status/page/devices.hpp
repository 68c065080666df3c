// The status page shows a card for each chip (card.cpp), grouped by topology (layout.cpp).
#pragma once

#include "core/status/page/markup.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core::page {

using Devices = std::vector<const DeviceReport*>;

struct Card {
  const DeviceReport* report = nullptr;
  /// The device's partitions, or its chips if it is made of several.
  Devices parts{};
  /// The devices, such as trays and boards, that contain this one.
  Devices parents{};

  /// Whether a pod holds the device or one that overlaps it. Admin access does not count.
  [[nodiscard]] bool in_use() const;
};

/// Chips with the same NUMA node and groups.
struct CardGroup {
  /// The names run from the widest group to the narrowest: "NUMA 0", "quad-0", "pair-1".
  std::vector<std::string> path;
  std::vector<Card> cards;
};

struct Layout {
  std::vector<CardGroup> groups;
  /// Devices that are made of several chips.
  std::vector<Card> combined;
};

Layout lay_out(const NodeReport& report, const std::string& backend);

/// Shows a word in the colour of a health state.
Markup badge(Health health, std::string_view word);

Markup render_holder(const Holder& holder);

/// Returns an <li> element.
Markup render_card(const Card& card);

}  // namespace polydra::core::page
