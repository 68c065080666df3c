#include "core/backend/supervisor/release.hpp"

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

fs::path request_file(const std::string& stem) {
  return stem + std::string(release_request_suffix);
}
/// Held by the command that has made the request. Without it, the request is a dead command's.
fs::path requester_lock(const std::string& stem) { return stem + ".requester.lock"; }
/// Shared by the agents that have the backend open.
fs::path open_lock(const std::string& stem) { return stem + ".open.lock"; }

FileLock become_requester(const std::string& stem, const std::string& backend) {
  auto lock = FileLock::try_take_until(requester_lock(stem), after(1s));
  if (!lock)
    throw Error("another command has released backend {}; wait until it has ended", backend);
  return std::move(*lock);
}

}  // namespace

BackendRelease::BackendRelease(const fs::path& state_dir, const std::string& backend,
                               Duration timeout)
    : request_(request_file(release_dir(state_dir) / backend)),
      requester_(become_requester(release_dir(state_dir) / backend, backend)) {
  remove_file(request_);  // Only a new file wakes the agents.
  open_or_create(request_);
  closed_ = FileLock::try_take_until(open_lock(release_dir(state_dir) / backend), after(timeout));
  if (closed_) return;
  remove_file(request_);
  throw Error("the agent has not closed backend {} in {} s; its log says what the backend is doing",
              backend, whole_seconds(timeout));
}

BackendRelease::~BackendRelease() { ::unlink(request_.c_str()); }

bool BackendUse::begin_or_continue() {
  try {
    if (stamp_of(request_file(stem_)) && !FileLock::try_share(requester_lock(stem_))) return false;
    if (!open_) open_ = FileLock::try_share(open_lock(stem_));
    return open_.has_value();
  } catch (const Error&) {
    return true;
  }
}

}  // namespace polydra::core
