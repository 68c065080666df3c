#include "controller/runtime/cache.hpp"

#include "core/base/clock.hpp"
#include "core/base/worker.hpp"
#include "core/kube/watch.hpp"

namespace polydra::controller {

Watcher::Watcher(Api& api, Watched watched, const std::string& own_namespace)
    : api_(api),
      watched_(std::move(watched)),
      namespace_(watched_.own_namespace ? own_namespace : "") {}

std::shared_ptr<void> Watcher::subscribe(std::function<void()> wake) {
  const std::lock_guard lock(subscribers_mutex_);
  const auto number = ++subscriptions_;
  subscribers_[number] = std::move(wake);
  return {this, [this, number](void*) {
            const std::lock_guard ending(subscribers_mutex_);
            subscribers_.erase(number);
          }};
}

void Watcher::notify() {
  const std::lock_guard lock(subscribers_mutex_);
  for (const auto& subscriber : subscribers_) subscriber.second();
}

void Watcher::finish_list() {
  commit();
  synced_ = true;
  notify();
}

std::string Watcher::served_path(const std::stop_token& stop) {
  // Discovery is frequent at first, since a CRD tends to be installed together with its controller.
  for (core::Backoff retry(250ms, 15s); !api_.api_version(resource());) {
    // The cache is about to be emptied, and failing makes the watch list again instead of resuming.
    if (std::exchange(listed_, false))
      throw Error("the cluster no longer serves {}.{}", resource().plural, resource().group);
    if (!synced_) {
      log::info("the cluster does not serve {}.{}; continuing without that resource",
                resource().plural, resource().group);
      begin_list();
      finish_list();
    }
    if (!core::pause_for(retry.next(), stop)) throw Error("stopping");
  }
  return api_.path(resource(), {namespace_}) + "?" + watched_.query;
}

void Watcher::start() {
  const core::WatchSpec spec{
      .path = [this](const core::CallContext& call) { return served_path(call.stop); },
      .on_event =
          [this](const core::WatchEvent& event) {
            if (change(*event.object, event.type == core::WatchEvent::Type::deleted)) notify();
          },
      .on_gap =
          [this] {
            listed_ = true;
            finish_list();
          },
      .reader = {selection_for(resource()), [this] { begin_list(); },
                 [this](const Json& object) { stage(object); }},
      .on_failure =
          [this] {
            synced_ = false;
            api_.forget_version(resource());
          },
      .on_resume =
          [this] {
            synced_ = true;
            notify();
          },
      .list_time = 5min};
  thread_ = std::jthread([this, spec](const std::stop_token& stop) {
    // Linux takes a name of up to 15 bytes.
    core::name_thread(fmt::format("w-{}", resource().plural));
    core::watch_forever(api_.client(), spec, stop);
  });
}

std::map<std::string, bool> Caches::sync_status() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, bool> sync_status;
  for (const auto& [type, cache] : caches_)
    sync_status.try_emplace(std::string(cache->resource().plural), true).first->second &=
        cache->has_synced();
  return sync_status;
}

}  // namespace polydra::controller
