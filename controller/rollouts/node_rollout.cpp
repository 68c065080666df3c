#include "controller/rollouts/node_rollout.hpp"

#include "controller/rollouts/drain.hpp"

namespace polydra::controller {
namespace {

using JobState = InstallerJob::State;

constexpr Metric rollout_endings{"rollout_results_total",
                                 "Ends of a node's rollout, by the reason of the Event."};
constexpr auto drain_poll = 1s;
constexpr std::size_t most_holders_named = 5;

/// Nothing only if the server says that there is none.
std::optional<InstallerJob> find_job(const RolloutTools& tools, const Progress& progress) {
  if (progress.job.empty()) return std::nullopt;
  const ObjectName name{tools.context.own_namespace, progress.job};
  if (const auto cached = tools.jobs.find(name.key())) return *cached;
  const auto fresh = tools.context.api.find(InstallerJob::watched().resource, name);
  return fresh ? InstallerJob::parse(*fresh) : std::nullopt;
}

bool is_installer_running(const RolloutTools& tools, const Progress& progress) {
  if ((progress.phase == Phase::failed ? progress.failed_in : progress.phase) == Phase::checking)
    return false;
  const auto job = find_job(tools, progress);
  return job && job->state == JobState::running;
}

bool has_installed(const RolloutTools& tools, const Progress& progress) {
  if ((progress.phase == Phase::failed ? progress.failed_in : progress.phase) != Phase::installing)
    return false;
  const auto job = find_job(tools, progress);
  return job && job->state == JobState::succeeded;
}

void announce_end(const Context& context, const Node& node, Severity severity, const char* reason,
                  const std::string& message) {
  context.metrics.count(rollout_endings, {{"reason", reason}});
  context.events.record(resources::nodes, node.meta, severity, reason, message);
}

std::string cordon_note(bool stays) {
  return stays ? "; it stays cordoned, as someone else wants that" : "";
}

}  // namespace

NodeRollout::NodeRollout(const RolloutTools& tools, Rollout& rollout, Node& node,
                         const Observation& seen)
    : tools_(tools),
      rollout_(rollout),
      spec_(rollout.spec),
      node_(node),
      seen_(seen),
      writer_(tools.context.api, node),
      progress_(progress_of(node).value_or(Progress{rollout.config.meta.uid})) {}

void NodeRollout::start(const Assessment& assessment) {
  progress_.approved = is_approved(node_);
  progress_.pinned = assessment.proven;
  writer_.drop_approval();
  begin(assessment.part, true);
  tools_.context.events.record(
      resources::nodes, node_.meta, Severity::normal, "RolloutStarted",
      fmt::format("{} {}, for the config {}",
                  assessment.lost ? "after a reboot, reinstalling" : "installing", subject(),
                  rollout_.config.meta.name));
}

void NodeRollout::advance() {
  writer_.save(progress_);  // Puts back a cordon or a label that someone has removed.
  switch (progress_.phase) {
    case Phase::checking:
      return check();
    case Phase::draining:
      return drain();
    case Phase::installing:
      return await_installer();
    case Phase::rebooting:
      return await_reboot();
    case Phase::verifying:
      return verify();
    case Phase::failed:
      return recover();
  }
}

void NodeRollout::check() {
  if (stops_here()) return;
  const auto job = find_job(tools_, progress_);
  if (!job) return create_job();
  if (job->state == JobState::answered_no) return begin(progress_.part, false);
  if (job->state == JobState::succeeded) {
    writer_.mark_host_managed();
    if (returns_to_firmware()) return;
    return release("HostManagedDriver", "the host manages its own driver, which is left alone");
  }
  if (job->state == JobState::failed)
    return fail(describe_failure("the host check has failed", job->message));
  if (is_overdue(spec_.policy.install_timeout))
    fail(describe_failure("the host check has timed out", "it has not ended"));
}

void NodeRollout::drain() {
  // The Job is made before the node says so, and a kill may have come between.
  if (!find_job(tools_, progress_)) {
    if (stops_here()) return;
    auto holders = evict_holders(tools_.context, spec_, node_.meta.name,
                                 fmt::format("to install {} on {}", subject(), node_.meta.name));
    if (!holders.empty()) {
      const auto count = holders.size();
      holders.resize(std::min(count, most_holders_named));
      const auto named =
          join(holders) +
          (count > holders.size() ? fmt::format(" and {} more", count - holders.size()) : "");
      if (is_overdue(spec_.policy.drain_timeout))
        return fail("the drain has timed out, waiting for " + named);
      tools_.loop.again_at(after(drain_poll));
      return say("waiting for " + named);
    }
    create_job();
    if (progress_.phase == Phase::failed) return;
  }
  progress_.boot_id = node_.boot_id;
  enter(Phase::installing, fmt::format("the Job {} is installing {}", progress_.job, subject()));
}

void NodeRollout::await_installer() {
  const auto job = find_job(tools_, progress_);
  if (!job)
    return fail(fmt::format("the Job {} was deleted before it was seen to end", progress_.job));
  if (job->state == JobState::running) {
    if (is_overdue(spec_.policy.install_timeout))
      fail(describe_failure("the installer has timed out", "it has not ended"));
  } else if (job->state != JobState::succeeded) {
    fail(describe_failure("the installer has failed", job->message));
  } else if (progress_.needs_reboot) {
    enter(Phase::rebooting, fmt::format("{} is installed; power-cycle the node", subject()));
    tools_.context.events.record(resources::nodes, node_.meta, Severity::warning, "RebootRequired",
                                 progress_.message);
  } else {
    enter(Phase::verifying, "waiting for the backend to report " + subject());
  }
}

void NodeRollout::await_reboot() {
  if (node_.ready && node_.boot_id != progress_.boot_id)
    enter(Phase::verifying, "waiting for the backend to report " + subject());
}

void NodeRollout::verify() {
  if (seen_.reported.is_at(progress_.part, progress_.reported_version)) return finish();
  // The reboot that new firmware needs may have lost the driver, without which nothing is reported.
  const auto now = assess(spec_, node_, seen_);
  if (progress_.part == Part::firmware && (now.lost || (now.driverless && may_go_on_unasked()))) {
    progress_.flashed = progress_.pinned = true;
    return begin(Part::driver, !now.lost);
  }
  if (!is_overdue(spec_.policy.verify_timeout)) return;
  const auto reported = seen_.reported.text(progress_.part);
  fail(fmt::format("the installer has succeeded, but the backend reports {} instead of {}",
                   reported.empty() ? "no version" : reported, progress_.reported_version));
}

void NodeRollout::recover() {
  const bool is_there = seen_.reported.is_at(progress_.part, progress_.reported_version);
  if (progress_.failed_in == Phase::verifying && is_there) return finish();
  if (has_installed(tools_, progress_)) {  // It was only slow.
    if (rollout_.budget.take(node_)) await_installer();
    return;
  }
  const bool asked =
      is_approved(node_) || (spec_.policy.auto_upgrade && progress_.revision != spec_.revision);
  if (!asked || !rollout_.held.empty() || !node_.ready || is_installer_running(tools_, progress_))
    return;
  const auto now = assess(spec_, node_, seen_);
  if (now.state == Assessment::State::unreported && now.part == Part::firmware &&
      !is_approved(node_))
    return;
  const bool in_order =
      now.state == Assessment::State::up_to_date || now.state == Assessment::State::host_managed;
  if (!in_order && !rollout_.budget.take(node_)) return;
  progress_.approved |= is_approved(node_);
  writer_.drop_approval();
  if (in_order) return release("RolloutSucceeded", "it has the declared versions");
  progress_.pinned = true;
  begin(now.part, progress_.failed_in == Phase::checking);
}

void NodeRollout::finish() {
  if (progress_.part == Part::driver) {
    writer_.note({spec_.backend, progress_.version, node_.boot_id});
    if (returns_to_firmware()) return;
    // Under the same cordon, so that the node's pods are evicted only once.
    const auto now = assess(spec_, node_, seen_);
    if (may_go_on_unasked() && now.state == Assessment::State::outdated &&
        now.part == Part::firmware) {
      progress_.pinned = false;
      return begin(Part::firmware, false);
    }
  }
  release("RolloutSucceeded", "the backend reports " + subject());
}

bool NodeRollout::returns_to_firmware() {
  if (!std::exchange(progress_.flashed, false) || !spec_.installers.contains(Part::firmware))
    return false;
  aim_at(Part::firmware);
  enter(Phase::verifying, "waiting for the backend to report " + subject());
  return true;
}

bool NodeRollout::may_go_on_unasked() const {
  return spec_.policy.auto_upgrade || (progress_.approved && progress_.revision == spec_.revision);
}

bool NodeRollout::stops_here() {
  const bool is_unwanted = !spec_.installers.contains(progress_.part) ||
                           (progress_.part == Part::driver && is_host_managed(node_));
  const bool has_changed = progress_.revision != spec_.revision;
  if (is_unwanted || (has_changed && !progress_.pinned)) {
    release("RolloutCancelled", fmt::format("{} is no longer what is asked for", subject()));
  } else if (!progress_.pinned && (!rollout_.held.empty() || rollout_.halted)) {
    // An approval that was used up holds for the next attempt.
    if (progress_.approved) writer_.keep_approval();
    release("RolloutCancelled", rollout_.held.empty() ? "another node has failed" : rollout_.held);
  } else if (!rollout_.held.empty()) {
    progress_.since = wall_time() / 60 * 60;  // A pause does not count towards the timeout.
    say(rollout_.held);
  } else if (has_changed) {
    begin(progress_.part, progress_.phase == Phase::checking);
  } else {
    return false;
  }
  return true;
}

void NodeRollout::aim_at(Part part) {
  const auto& installer = spec_.installers.at(part);
  progress_.revision = spec_.revision;
  progress_.part = part;
  progress_.version = installer.version;
  progress_.reported_version = installer.reported_version;
  progress_.needs_reboot = installer.needs_reboot;
}

void NodeRollout::begin(Part part, bool with_check) {
  aim_at(part);
  const bool checks = with_check && !spec_.installers.at(part).host_check.empty();
  const auto phase = checks ? Phase::checking : Phase::draining;
  progress_.job = new_job_name(node_, phase, part);
  enter(phase, checks ? "asking whether the host manages its own driver"
                      : "draining, to install " + subject());
}

void NodeRollout::enter(Phase phase, const std::string& message) {
  progress_.phase = phase;
  progress_.since = wall_time();
  say(message);
  log::info("rollouts: {}: {}: {}", node_.meta.name, name_of(phase), message);
  tools_.loop.again_at(Clock::now());
}

void NodeRollout::say(const std::string& message) {
  progress_.message = core::printable(message);
  if (progress_.phase != Phase::failed) progress_.failed_in = {};
  writer_.save(progress_);
}

void NodeRollout::fail(const std::string& cause) {
  progress_.failed_in = progress_.phase;
  enter(Phase::failed, fmt::format("{}: {}", subject(), cause));
  rollout_.halted |= spec_.policy.halts_on_failure;
  announce_end(tools_.context, node_, Severity::warning, "RolloutFailed",
               fmt::format("{}; to try again, annotate the node with {}=true", progress_.message,
                           approval_annotation));
}

void NodeRollout::release(const char* reason, const std::string& message) {
  const bool stays = writer_.release(progress_);
  announce_end(tools_.context, node_, Severity::normal, reason, message + cordon_note(stays));
}

bool NodeRollout::is_overdue(std::chrono::seconds timeout) {
  // A new leader first gives each node a chance, since nothing was done for it without one.
  const auto due = std::max(steady_time(progress_.since + 1 + timeout.count()),
                            tools_.began + std::min<Duration>(timeout, 1min));
  if (Clock::now() >= due) return true;
  tools_.loop.again_at(due);
  return false;
}

void NodeRollout::create_job() {
  try {
    tools_.context.api.create(
        resources::jobs,
        job_manifest(rollout_.config, spec_, node_, progress_, tools_.context.own_namespace));
  } catch (const ApiError& error) {
    if (error.status() != 400 && error.status() != 403 && error.status() != 422) throw;
    fail(error.what());
  }
}

std::string NodeRollout::describe_failure(const std::string& what,
                                          const std::string& fallback) const {
  const ObjectName job{tools_.context.own_namespace, progress_.job};
  const auto trouble = pod_trouble(tools_.context.api, job);
  return fmt::format("{}, in the Job {}: {}", what, job.key(),
                     trouble.empty() ? fallback : trouble);
}

std::string NodeRollout::subject() const {
  return fmt::format("{} {} {}", spec_.backend, name_of(progress_.part), progress_.version);
}

bool runs_installer(const RolloutTools& tools, const Node& node) {
  const auto progress = progress_of(node);
  return progress && is_installer_running(tools, *progress);
}

void release_disowned(const RolloutTools& tools, Node& node) {
  auto progress = progress_of(node).value();
  if (is_installer_running(tools, progress)) return;
  const bool owes_reboot = progress.needs_reboot && progress.boot_id == node.boot_id &&
                           (progress.phase == Phase::rebooting || has_installed(tools, progress));
  if (owes_reboot && !is_skipped(node)) {
    progress.phase = Phase::rebooting;
    progress.failed_in = {};
    progress.message =
        "no config asks for its rollout any more, but it still needs its power cycle";
    return NodeWriter(tools.context.api, node).save(progress);
  }
  const bool stays = NodeWriter(tools.context.api, node).release(progress);
  announce_end(tools.context, node, Severity::normal, "RolloutCancelled",
               "no config asks for its rollout any more" + cordon_note(stays));
}

}  // namespace polydra::controller
