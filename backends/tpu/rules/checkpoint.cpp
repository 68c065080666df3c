#include "tpu/rules/checkpoint.hpp"

#include <fmt/core.h>

#include <polydra/common/text.hpp>
#include <stdexcept>

#include "tpu/rules/json.hpp"

namespace polydra::tpu {
namespace {

using nlohmann::json;

constexpr std::string_view cdi_prefix = "k8s.tpu.google.com/tpu=";

void verify_checksum(std::string_view text) {
  constexpr std::string_view opening = R"({"checksum":)";
  const auto end = text.find_first_of(",}");
  if (!text.starts_with(opening) || end == std::string_view::npos) {
    throw std::runtime_error("it does not start with a checksum");
  }
  const auto stored = common::parse_integer(text.substr(opening.size(), end - opening.size()));
  if (stored != checkpoint_checksum(std::string(opening).append("0").append(text.substr(end)))) {
    throw std::runtime_error("its checksum does not match its content");
  }
}

OldCdiId read_cdi_id(const std::string& id, const std::string& uid) {
  if (!id.starts_with(cdi_prefix)) {
    throw std::runtime_error(fmt::format("the CDI id {} is not a TPU's", common::quote(id)));
  }
  const bool shared = id.substr(cdi_prefix.size()) == "common";
  return {id, fmt::format("k8s.tpu.google.com-tpu_{}.yaml", shared ? "common" : uid), shared};
}

OldDevice read_device(const json& object, const std::string& uid) {
  OldDevice device{.name = object.at("DeviceName").get<std::string>(),
                   .request = object.at("Requests").at(0).get<std::string>()};
  for (const auto& id : object.at("CDIDeviceIDs")) {
    device.cdi_ids.push_back(read_cdi_id(id.get<std::string>(), uid));
  }
  return device;
}

OldClaims read_claims(const json& version_1) {
  OldClaims claims;
  if (!version_1.contains("preparedClaims")) return claims;
  for (const auto& claim : version_1.at("preparedClaims").items()) {
    const auto& uid = claim.key();
    if (!is_holder_id(uid)) {
      throw std::runtime_error(fmt::format("{} is not a claim's UID", common::quote(uid)));
    }
    for (const auto& device : claim.value()) claims[uid].push_back(read_device(device, uid));
  }
  return claims;
}

}  // namespace

std::uint32_t checkpoint_checksum(std::string_view text) {
  // FNV-1a, not of the bytes but of the way that Go prints them.
  std::uint32_t hash = 2166136261U;
  const auto add = [&](std::string_view part) {
    for (const char c : part) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
  };
  add("([]uint8)[");
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i > 0) add(" ");
    add(std::to_string(static_cast<unsigned char>(text[i])));
  }
  add("]");
  return hash;
}

OldClaims parse_checkpoint(std::string_view text) {
  const auto document = parse_json(text);
  verify_checksum(common::trim(text));
  try {
    return read_claims(document.at("v1"));
  } catch (const json::exception& error) {
    throw std::runtime_error(fmt::format("it is not laid out as version 1 ({})", error.what()));
  }
}

bool is_holder_id(std::string_view text) {
  constexpr std::size_t longest = 64;
  return !text.empty() && text.size() <= longest &&
         common::lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") ==
             std::string::npos;
}

}  // namespace polydra::tpu
