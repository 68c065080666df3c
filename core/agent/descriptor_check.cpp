#include "core/agent/descriptor_check.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "core/base/files.hpp"

namespace polydra::core {
namespace {

// A burst of work gives its descriptors back sooner than this, and a leak never does.
constexpr auto longest_exhaustion = 20s;
// Programs that a backend runs inherit the limit, and some close every descriptor below it.
constexpr rlim_t wanted_descriptors = 65'536;

rlimit descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

void raise_descriptor_limit() {
  auto limit = descriptor_limit();
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, wanted_descriptors));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::optional<Stall> DescriptorCheck::stall() {
  const std::lock_guard lock(mutex_);
  if (const Fd trial(::eventfd(0, EFD_CLOEXEC)); trial || errno != EMFILE) {
    exhausted_since_ = never;
    return std::nullopt;
  }
  exhausted_since_ = std::min(exhausted_since_, Clock::now());
  return Stall{
      fmt::format("the agent has used up its {} file descriptors, so it can neither accept "
                  "the kubelet's connections nor store claims; restart it, and raise its "
                  "limit on open files",
                  descriptor_limit().rlim_cur),
      Clock::now() - exhausted_since_ >= longest_exhaustion};
}

}  // namespace polydra::core
