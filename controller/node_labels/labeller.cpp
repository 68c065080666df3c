#include "controller/node_labels/labeller.hpp"

#include "controller/node_labels/features.hpp"
#include "controller/rollouts/progress.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller {
namespace {

constexpr auto look_interval = 5s;
// An unchanged report is written again this often, in case someone has deleted it.
constexpr auto rewrite_interval = 10min;

struct FeatureReport {
  TextMap labels;

  static Watched watched() { return {resources::feature_reports.with("spec{labels}")}; }
  static std::optional<FeatureReport> parse(const Json& object) {
    return FeatureReport{text_map_of(member(object, "spec"), "labels")};
  }
  bool operator==(const FeatureReport&) const = default;
};

class Labeller {
 public:
  explicit Labeller(const Context& context) : context_(context) {
    loop_.start([this](const std::stop_token&) { pass(); });
  }
  ~Labeller() { loop_.stop(); }

 private:
  void pass() {
    for (const auto& entry : nodes_.all()) {
      const auto& node = entry.second->meta;
      const auto report = reports_.find(node.name);
      // Agents run where the labels are, so a report that is merely missing must not take them
      // away.
      if (!report) continue;
      auto labels = report->labels;
      if (const auto rollout = progress_of(*entry.second)) {
        for (const auto& [key, value] : rollout->drain_labels) {
          if (labels.contains(key)) labels[key] = value;
        }
      }
      const auto patch = label_patch(node, labels);
      if (!patch.is_null())
        loop_.attempt(node.name, [&] { context_.api.patch(resources::nodes, node, patch); });
    }
  }

  const Context& context_;
  Reconciler loop_{context_, "node_labels"};
  const Cache<Node>& nodes_ = loop_.follow<Node>();
  const Cache<FeatureReport>& reports_ = loop_.follow<FeatureReport>();
};

class Reporter {
 public:
  Reporter(core::ApiClient& client, ReporterOptions options)
      : client_(client), options_(std::move(options)) {
    worker_.start("reporting the labels of " + options_.node_name,
                  [this](const std::stop_token& stop) { return step(stop); });
  }
  ~Reporter() { worker_.stop(); }

 private:
  TimePoint step(const std::stop_token& stop) {
    auto labels = agent_labels(options_.feature_dir, wall_time());
    labels.merge(pci_labels(options_.sys_dir));
    if (labels != written_ || Clock::now() >= rewrite_at_) {
      write(Api(client_, stop), labels);
      if (labels != written_) log::info("reported {} labels", labels.size());
      written_ = std::move(labels);
      rewrite_at_ = after(rewrite_interval);
    }
    return after(look_interval);
  }

  void write(Api api, const TextMap& labels) const {
    const ObjectName name{"", options_.node_name};
    const auto node = api.find(resources::nodes.with(resources::identity), name);
    if (!node) throw Error("there is no Node {}; correct --node-name", quote(name.name));
    // The Node owns its report, so that the two go together.
    const auto owner = owner_json({"v1", "Node", name.name, parse_meta(*node).uid});
    api.patch(resources::feature_reports, name,
              {{"metadata", {{"name", name.name}, {"ownerReferences", Json::array({owner})}}},
               {"spec", {{"labels", labels}}}},
              Patch::apply);
  }

  core::ApiClient& client_;
  const ReporterOptions options_;
  std::optional<TextMap> written_;
  TimePoint rewrite_at_{};
  core::Worker worker_;
};

}  // namespace

std::shared_ptr<void> start_node_labels(const Context& context) {
  return std::make_shared<Labeller>(context);
}

std::shared_ptr<void> start_reporter(core::ApiClient& client, const ReporterOptions& options) {
  return std::make_shared<Reporter>(client, options);
}

}  // namespace polydra::controller
