// Copies of objects that watches keep current.
#pragma once

#include <thread>
#include <typeindex>

#include "controller/runtime/api.hpp"

namespace polydra::controller {

/// The watching half of a cache, which is the same for every kind.
class Watcher {
 public:
  virtual ~Watcher() = default;

  /// It has listed, and its watch has caught up after any failure. One of a resource that the
  /// cluster does not serve is current, and empty.
  [[nodiscard]] bool is_current() const { return current_; }
  [[nodiscard]] const Resource& resource() const { return watched_.resource; }

  /// `wake` is called at each change, on the watch's thread, for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> subscribe(std::function<void()> wake);

 protected:
  Watcher(Api& api, Watched watched, const std::string& own_namespace);
  void start();
  void stop() { thread_ = {}; }

 private:
  /// Adds to the next list, which is seen only once it is whole.
  virtual void stage(const Json::array_t& objects, bool first) = 0;
  virtual void commit() = 0;
  /// Whether it made a difference.
  virtual bool change(const Json& object, bool deleted) = 0;

  std::string served_path(const std::stop_token& stop);
  void finish_list();
  void notify();

  Api& api_;
  const Watched watched_;
  const std::string namespace_;
  std::atomic<bool> current_ = false;
  /// Whether the watch has a place to resume from. Only its thread uses this.
  bool listed_ = false;
  std::mutex subscribers_mutex_;
  std::map<std::uint64_t, std::function<void()>> subscribers_;
  std::uint64_t subscriptions_ = 0;
  std::jthread thread_;
};

/// By "namespace/name", or by name alone.
template <class Object>
using Objects = std::map<std::string, std::shared_ptr<const Object>>;

/// Holds what Object::parse makes of each object that Object::watched selects. Objects for which it
/// gives nothing take no memory, and changes that leave the result equal wake no one.
template <class Object>
class Cache final : public Watcher {
 public:
  Cache(Api& api, const std::string& own_namespace)
      : Watcher(api, Object::watched(), own_namespace) {
    start();
  }
  ~Cache() override { stop(); }

  [[nodiscard]] Objects<Object> all() const {
    const std::lock_guard lock(mutex_);
    return objects_;
  }

  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<const Object> find(const std::string& key) const {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(key);
    return found == objects_.end() ? nullptr : found->second;
  }

 private:
  static std::string key_of(const Json& object) {
    const auto& metadata = member(object, "metadata");
    return ObjectName{text_of(metadata, "namespace"), text_of(metadata, "name")}.key();
  }

  void stage(const Json::array_t& objects, bool first) override {
    if (first) staged_.clear();
    for (const auto& object : objects) {
      if (auto parsed = Object::parse(object))
        staged_[key_of(object)] = std::make_shared<const Object>(std::move(*parsed));
    }
  }

  void commit() override {
    const std::lock_guard lock(mutex_);
    objects_ = std::exchange(staged_, {});
  }

  bool change(const Json& object, bool deleted) override {
    auto parsed = deleted ? std::nullopt : Object::parse(object);
    const std::lock_guard lock(mutex_);
    if (!parsed) return objects_.erase(key_of(object)) > 0;
    auto& entry = objects_[key_of(object)];
    const bool same = entry && *entry == *parsed;
    entry = std::make_shared<const Object>(std::move(*parsed));
    return !same;
  }

  mutable std::mutex mutex_;
  Objects<Object> objects_;
  Objects<Object> staged_;
};

/// One cache of each type, started when it is first asked for, so that jobs share their watches.
class Caches {
 public:
  Caches(Api& api, std::string own_namespace) : api_(api), namespace_(std::move(own_namespace)) {}

  template <class Object>
  Cache<Object>& of() {
    const std::lock_guard lock(mutex_);
    auto& cache = caches_[typeid(Object)];
    if (!cache) cache = std::make_unique<Cache<Object>>(api_, namespace_);
    return static_cast<Cache<Object>&>(*cache);
  }

  /// Whether all caches of a resource are current, by the resource's name.
  std::map<std::string, bool> currency();

 private:
  Api& api_;
  const std::string namespace_;
  std::mutex mutex_;
  std::map<std::type_index, std::unique_ptr<Watcher>> caches_;
};

}  // namespace polydra::controller
