#include "core/devices/maintenance/node_requests.hpp"

#include "core/base/json.hpp"
#include "core/kube/rollout.hpp"
#include "core/kube/watch.hpp"

namespace polydra::core {
namespace {

constexpr auto longest_wait_for_first_read = 1s;
constexpr auto permission_interval = 10min;
constexpr const char* node_fields = "metadata{uid annotations}";

TextMap annotations_of(const Json& node) {
  return text_map_of(member(node, "metadata"), "annotations");
}

}  // namespace

NodeRequests::NodeRequests(Cluster* cluster, const fs::path& state_dir)
    : cluster_(cluster), rollout_file_(state_dir / "rollout") {
  if (cluster_ == nullptr) return;
  first_read_due_ = after(longest_wait_for_first_read);
  try {
    driver_in_rollout_.set(read_file(rollout_file_, kib).value_or(""));
  } catch (const Error& error) {
    log::warn("a rollout in progress is not known until the Node has been read: {}", error.what());
  }
  wanted_ = !driver_in_rollout().empty();
}

void NodeRequests::start(std::function<void()> on_change) {
  if (cluster_ == nullptr) return;
  on_change_ = std::move(on_change);
  worker_.start("reading maintenance requests",
                unread_.while_failing("kubectl polydra cannot cordon or reset this node's devices",
                                      [this](const auto& stop) { return step(stop); }));
}

void NodeRequests::want() {
  if (!wanted_.exchange(true)) worker_.wake();
}

void NodeRequests::stop() {
  worker_.stop();
  watch_ = {};
}

TimePoint NodeRequests::step(const std::stop_token& stop) {
  if (!wanted_ || watch_.joinable()) return never;
  const CallContext call{after(30s), stop};
  if (Clock::now() >= review_at_) {
    if (may_watch(call)) {
      watch_ = std::jthread([this](const std::stop_token& own_stop) { watch(own_stop); });
      return never;
    }
    review_at_ = after(permission_interval);
  }
  take(annotations_of(
      cluster_->api().get("/api/v1/nodes/" + cluster_->node_name(), call, {node_fields})));
  return after(jittered(node_poll_interval));
}

std::string NodeRequests::path() const {
  return "/api/v1/nodes?fieldSelector=" + url_encoded("metadata.name=" + cluster_->node_name());
}

// Roles that were written for an earlier release allow only get.
bool NodeRequests::may_watch(const CallContext& call) {
  try {
    cluster_->api().list(path(), call, {.selection = {node_fields}});
    return true;
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    return false;
  }
}

void NodeRequests::watch(const std::stop_token& stop) {
  name_thread("watch node");
  const auto take_node = [this](const Json& node) { take(annotations_of(node)); };
  watch_forever(cluster_->api(),
                {.path = [this](const CallContext&) { return path(); },
                 .on_event =
                     [&](const WatchEvent& event) {
                       if (event.type == WatchEvent::Type::changed) take_node(*event.object);
                     },
                 .on_gap = [] {},
                 .reader = {.selection = {node_fields}, .on_item = take_node}},
                stop);
}

void NodeRequests::take(const TextMap& annotations) {
  const auto found = maintenance_requests(annotations);
  problems_.update(found.problems);
  const auto driver = driver_being_replaced(annotations);
  const bool rollout_changed = driver_in_rollout_.set(driver) != driver;
  first_read_due_ = TimePoint();
  if (requests_.set(found.requests) != found.requests || rollout_changed) on_change_();
  if (rollout_changed) store_rollout(driver);
}

void NodeRequests::store_rollout(const std::string& driver) const {
  try {
    if (driver.empty()) return remove_file(rollout_file_);
    replace_file(rollout_file_, driver, Sync::no);
  } catch (const Error& error) {
    log::warn("the state of this node's rollout is not stored: {}", error.what());
  }
}

}  // namespace polydra::core
