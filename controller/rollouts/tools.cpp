#include "controller/rollouts/tools.hpp"

#include "core/base/names.hpp"

namespace polydra::controller {
namespace {

// Few enough that a broken image is found before it has been on many nodes.
constexpr std::int64_t most_at_once = 10;

class ToolPass {
 public:
  ToolPass(Rollout& rollout, const std::string& name, const Installer& tool)
      : rollout_(rollout), name_(name), tool_(tool) {}

  Json run() {
    std::vector<Node*> waiting;
    for (auto& one : rollout_.nodes) {
      if (is_skipped(one.node) || one.node.meta.deleting) continue;
      if (!follow_job(one.node) && !is_installed(one.node)) waiting.push_back(&one.node);
      ++(is_installed(one.node) ? up_to_date_ : outdated_);
    }
    for (auto* node : waiting) {
      const bool halted = failed_ > 0 && rollout_.spec.policy.halts_on_failure;
      if (halted || running_ >= most_at_once || !rollout_.blocked_by.empty()) break;
      if (!node->ready) continue;
      // It counts even if a write fails, since the write may have gone through.
      if (!client_.attempt(*node, [&] { start_job(*node); })) ++running_;
    }
    Json status{{"name", name_},
                {"version", tool_.version},
                {"upToDate", up_to_date_},
                {"pending", outdated_ - failed_},
                {"failed", failed_}};
    if (!message_.empty()) status["message"] = core::printable(message_);
    return status;
  }

 private:
  [[nodiscard]] Json entry_of(const Node& node) const {
    const auto tools = json_in_annotation(node, tools_annotation);
    return member(tools, name_);
  }

  [[nodiscard]] bool is_installed(const Node& node) const {
    const auto entry = entry_of(node);
    return text_of(entry, "version") == tool_.version && !entry.contains("job");
  }

  void store(Node& node, Json entry) {
    auto tools = json_in_annotation(node, tools_annotation);
    if (!tools.is_object()) tools = Json::object();
    tools[name_] = std::move(entry);
    Json patch;
    patch["metadata"] = {{"resourceVersion", node.meta.version.text},
                         {"annotations", {{tools_annotation, to_text(tools)}}}};
    node = client_.patch_node(node, std::move(patch));
  }

  /// Returns whether the node's last Job keeps it from getting another. One that runs is waited
  /// for even if it is of another version, since the last to end decides what the host has.
  bool follow_job(Node& node) {
    const auto entry = entry_of(node);
    const auto name = client_.job_named(text_of(entry, "job"));
    const auto job = name.name.empty() ? std::nullopt : client_.find_job(name);
    if (!job) return false;
    if (job->state == InstallerJob::State::running) {
      ++running_;
      return true;
    }
    if (job->state == InstallerJob::State::succeeded) {
      return !client_.attempt(node, [&] {
        const auto version = text_of(entry, "version");
        store(node, {{"version", version}});
        client_.record(node, Severity::normal, "ToolInstalled",
                       fmt::format("installed {} {}", name_, version));
      });
    }
    if (int_of(entry, "generation") != rollout_.config.meta.generation) return false;
    if (failed_++ == 0) {
      const auto detail = client_.job_failure(name);
      message_ = fmt::format("the Job {} has failed on {}: {}; delete it to try again", name.key(),
                             node.meta.name, detail.empty() ? job->message : detail);
    }
    return true;
  }

  /// Notes the Job before it is made. One that was noted and is missing keeps its name, so that a
  /// Job that the API server refuses causes no further writes.
  ObjectName note_job(Node& node) {
    const auto generation = rollout_.config.meta.generation;
    const auto entry = entry_of(node);
    if (entry.contains("job") && int_of(entry, "generation") == generation &&
        text_of(entry, "version") == tool_.version)
      return client_.job_named(text_of(entry, "job"));
    const auto stem = fmt::format("polydra-tool-{}-{}", name_, node.meta.name);
    const auto job = core::with_digest(core::to_dns_label(stem.substr(0, 44)),
                                       stem + node.meta.uid + node.meta.version.text);
    store(node, {{"version", tool_.version}, {"job", job}, {"generation", generation}});
    return client_.job_named(job);
  }

  void start_job(Node& node) {
    std::optional refusal = no_image_for(node, "the tool " + name_);
    if (tool_.supports(node.os_image)) {
      const auto name = note_job(node);
      refusal = client_.create_job(tool_job(rollout_.config, rollout_.spec, tool_, node, name));
    }
    if (!refusal) {
      ++running_;
    } else if (message_.empty()) {
      message_ = fmt::format("{}: {}", node.meta.name, *refusal);
    }
  }

  Rollout& rollout_;
  RolloutClient& client_ = rollout_.client;
  const std::string& name_;
  const Installer& tool_;
  std::int64_t up_to_date_ = 0;
  std::int64_t outdated_ = 0;
  std::int64_t running_ = 0;
  std::int64_t failed_ = 0;
  std::string message_;
};

}  // namespace

Json install_tool(Rollout& rollout, const std::string& name, const Installer& tool) {
  return ToolPass(rollout, name, tool).run();
}

}  // namespace polydra::controller
