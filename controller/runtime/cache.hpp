// Informer caches: copies of objects that watches keep in sync with the API server.
#pragma once

#include <thread>
#include <typeindex>

#include "controller/runtime/api.hpp"

namespace polydra::controller {

/// The watching half of a cache, which is the same for every kind.
class Watcher {
 public:
  virtual ~Watcher() = default;

  /// Whether the cache has synced: it has listed, and its watch has caught up after any failure.
  /// The cache of a resource that the cluster does not serve is synced, and empty.
  [[nodiscard]] bool has_synced() const { return synced_; }
  [[nodiscard]] const Resource& resource() const { return watched_.resource; }

  /// `wake` is called at each change, on the watch's thread, for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> subscribe(std::function<void()> wake);

 protected:
  Watcher(Api& api, Watched watched, const std::string& own_namespace);
  void start();
  void stop() { thread_ = {}; }

 private:
  virtual void begin_list() = 0;
  /// Adds to the next list, which is seen only once it is whole.
  virtual void stage(const Json& object) = 0;
  virtual void commit() = 0;
  /// Returns whether the cache has changed.
  virtual bool change(const Json& object, bool deleted) = 0;

  std::string served_path(const std::stop_token& stop);
  void finish_list();
  void notify();

  Api& api_;
  const Watched watched_;
  const std::string namespace_;
  std::atomic<bool> synced_ = false;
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

template <class Object>
struct Change {
  std::string key;
  /// Null if the object is new.
  std::shared_ptr<const Object> before;
  /// Null if it is gone.
  std::shared_ptr<const Object> after;
};

/// Makes `copy` equal to `objects`. It compares the content only of objects that were replaced.
template <class Object>
std::vector<Change<Object>> update_copy(Objects<Object>& copy, const Objects<Object>& objects) {
  std::vector<Change<Object>> changes;
  auto own = copy.begin();
  const auto drop = [&] {
    changes.push_back({own->first, own->second, nullptr});
    own = copy.erase(own);
  };
  for (const auto& [key, object] : objects) {
    while (own != copy.end() && own->second != object && own->first < key) drop();
    if (own == copy.end() || (own->second != object && own->first != key))
      own = copy.emplace_hint(own, key, nullptr);
    if (own->second != object) {
      if (!own->second || *own->second != *object) changes.push_back({key, own->second, object});
      own->second = object;
    }
    ++own;
  }
  while (own != copy.end()) drop();
  return changes;
}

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

  /// Calls `read` with the objects, unless they are still those of `revision`, which it updates.
  template <class Read>
  void read_if_changed(std::uint64_t& revision, const Read& read) const {
    const std::lock_guard lock(mutex_);
    if (std::exchange(revision, revision_) != revision_) read(objects_);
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

  void begin_list() override { staged_.clear(); }

  void stage(const Json& object) override {
    if (auto parsed = Object::parse(object))
      staged_[key_of(object)] = std::make_shared<const Object>(std::move(*parsed));
  }

  void commit() override {
    const std::lock_guard lock(mutex_);
    objects_ = std::exchange(staged_, {});
    ++revision_;
  }

  bool change(const Json& object, bool deleted) override {
    auto parsed = deleted ? std::nullopt : Object::parse(object);
    const std::lock_guard lock(mutex_);
    bool differs = false;
    if (parsed) {
      auto& entry = objects_[key_of(object)];
      differs = !entry || *entry != *parsed;
      entry = std::make_shared<const Object>(std::move(*parsed));
    } else {
      differs = objects_.erase(key_of(object)) > 0;
    }
    if (differs) ++revision_;
    return differs;
  }

  mutable std::mutex mutex_;
  Objects<Object> objects_;
  Objects<Object> staged_;
  std::uint64_t revision_ = 1;
};

/// A job's own copy of a cache, for a job that works only on what has changed.
template <class Object>
class Mirror {
 public:
  explicit Mirror(const Cache<Object>& cache) : cache_(cache) {}

  /// Returns what has changed since the last call.
  std::vector<Change<Object>> catch_up() {
    std::vector<Change<Object>> changes;
    cache_.read_if_changed(revision_, [&](const auto& now) { changes = update_copy(copy_, now); });
    return changes;
  }

  /// As of the last catch_up.
  [[nodiscard]] const Objects<Object>& objects() const { return copy_; }

 private:
  const Cache<Object>& cache_;
  Objects<Object> copy_;
  std::uint64_t revision_ = 0;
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

  /// Whether all caches of a resource have synced, by the resource's name.
  std::map<std::string, bool> sync_status();

 private:
  Api& api_;
  const std::string namespace_;
  std::mutex mutex_;
  std::map<std::type_index, std::unique_ptr<Watcher>> caches_;
};

}  // namespace polydra::controller
