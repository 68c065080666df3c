#include "tpu/takeover.hpp"

#include <fmt/core.h>

#include <polydra/common/files.hpp>
#include <stdexcept>

#include "tpu/rules/checkpoint.hpp"

namespace polydra::tpu {
namespace {

namespace fs = std::filesystem;

OldClaims read_checkpoint(const fs::path& path) {
  const auto text = common::read_file(path);
  try {
    return text ? parse_checkpoint(*text) : OldClaims();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("the checkpoint {} of Google's TPU driver is corrupt: {}; delete it once the "
                    "pods that were started under that driver are gone",
                    path.string(), error.what()));
  }
}

void report(const OldDevice& device, AdoptionSink out) {
  out.device(device.name, device.request);
  for (const auto& cdi : device.cdi_ids) {
    if (cdi.shared) {
      out.shared_cdi_id(cdi.id, cdi.spec_file);
    } else {
      out.cdi_id(cdi.id, cdi.spec_file);
    }
  }
}

}  // namespace

void Takeover::adopt(AdoptionSink out) {
  if (host_.plugin_dir().empty()) return;
  for (const auto& [holder, devices] : read_checkpoint(host_.plugin_dir() / "checkpoint.json")) {
    if (fs::exists(release_marker(holder))) continue;
    take(holder);
    out.holder(holder);
    for (const auto& device : devices) report(device, out);
  }
}

bool Takeover::is_adopted(const std::string& holder) const {
  const std::lock_guard lock(mutex_);
  return adopted_.contains(holder);
}

void Takeover::release(const std::string& holder) {
  if (!is_adopted(holder)) return;
  common::replace_file(release_marker(holder), "");
  const std::lock_guard lock(mutex_);
  adopted_.erase(holder);
}

fs::path Takeover::release_marker(const std::string& holder) const {
  return host_.state_dir() / "released" / holder;
}

void Takeover::take(const std::string& holder) {
  try {
    if (!host_.read_only()) log_dirs_.create(holder);
  } catch (const std::runtime_error& error) {
    // Its chips must stay held all the same.
    host_.warn(fmt::format("the containers of claim {} cannot restart: {}", holder, error.what()));
  }
  const std::lock_guard lock(mutex_);
  adopted_.insert(holder);
}

}  // namespace polydra::tpu
