// What a job needs to declare its settings.
#pragma once

#include "controller/objects/basics.hpp"
#include "core/config/settings.hpp"

namespace polydra::controller {

using core::bool_setting;
using core::Setting;
using core::Settings;
using core::text_setting;

}  // namespace polydra::controller
