// One device on the status page.
#pragma once

#include "core/status/page/status_page_layout.hpp"
#include "core/status/page/status_page_markup.hpp"

namespace polydra::core::page {

/// A word in the colour of a state of health.
Markup badge(Health health, std::string_view word);

Markup render_holder(const Holder& holder);

/// A list item.
Markup render_card(const Card& card);

}  // namespace polydra::core::page
