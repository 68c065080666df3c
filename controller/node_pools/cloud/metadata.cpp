#include "controller/node_pools/cloud/metadata.hpp"

namespace polydra::controller::pools {

std::string Metadata::value(const std::string& path, const std::stop_token& stop) {
  const auto answer =
      http_.send("GET", "/computeMetadata/v1/" + path, "Metadata-Flavor: Google", "", stop);
  const auto text = core::trimmed(answer.body);
  if (answer.status != 200 || text.empty()) {
    throw Error("the metadata server gives no {}: status {}, {}", path, answer.status,
                quote(core::printable(text, 200)));
  }
  return std::string(text);
}

const std::string& Metadata::token(const std::stop_token& stop) {
  if (Clock::now() < renew_at_) return token_;
  try {
    renew_token(stop);
  } catch (const Error& error) {
    if (Clock::now() >= expires_at_)
      throw Error("cannot get a token; check Workload Identity: {}", error.what());
    log::warn("node_pools: keeping the old token for now: {}", error.what());
    renew_at_ = std::min(after(10s), expires_at_);
  }
  return token_;
}

void Metadata::renew_token(const std::stop_token& stop) {
  const auto asked = Clock::now();
  const auto answer = core::parse_json(value("instance/service-accounts/default/token", stop),
                                       "the metadata server's token");
  auto token = text_of(answer, "access_token");
  // It goes into a header.
  if (token.empty() ||
      std::any_of(token.begin(), token.end(), [](char c) { return c <= ' ' || c > '~'; }))
    throw Error("the metadata server's answer holds no usable access_token");
  const Duration life = std::chrono::seconds(
      std::clamp<std::int64_t>(int_of(answer, "expires_in").value_or(0), 0, 86'400));
  token_ = std::move(token);
  expires_at_ = asked + life;
  renew_at_ = expires_at_ - std::min<Duration>(life / 2, 3min);
}

}  // namespace polydra::controller::pools
