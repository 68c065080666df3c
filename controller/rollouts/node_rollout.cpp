#include "controller/rollouts/node_rollout.hpp"

namespace polydra::controller {
namespace {

using JobState = InstallerJob::State;

constexpr std::size_t most_holders_named = 5;
// No watch tells of a container's restarts.
constexpr std::time_t restart_poll_seconds = 5;

/// Whether the backend has the flag DRA_BACKEND_KEEPS_OPEN, which only its agent can see.
bool keeps_devices_open(const RolloutSpec& spec) { return spec.backend == "nvidia"; }

std::optional<InstallerJob> job_of(RolloutClient& client, const Progress& progress) {
  return progress.job.empty() ? std::nullopt : client.find_job(client.job_named(progress.job));
}

Phase last_phase(const Progress& progress) {
  return progress.phase == Phase::failed ? progress.failed_in : progress.phase;
}

bool has_job_in(JobState state, RolloutClient& client, const Progress& progress) {
  const auto job = job_of(client, progress);
  return job && job->state == state;
}

bool is_installer_running(RolloutClient& client, const Progress& progress) {
  return last_phase(progress) != Phase::checking && has_job_in(JobState::running, client, progress);
}

bool has_installed(RolloutClient& client, const Progress& progress) {
  return last_phase(progress) == Phase::installing &&
         has_job_in(JobState::succeeded, client, progress);
}

}  // namespace

void NodeWriter::save(Progress& progress) {
  // An administrator who uncordons a failed node does so on purpose, so that is not undone.
  if (!node_.cordoned && progress.phase != Phase::checking && progress.phase != Phase::failed) {
    patch_["spec"]["unschedulable"] = progress.cordoned = true;
  }
  if (progress.phase != Phase::checking && progress.phase != Phase::failed) {
    for (const auto& [key, value] : progress.drain_labels) set_label(key, value);
  }
  // An installer may outlive its timeout. Any other failure is for an administrator to look into.
  const bool withholds = progress.phase == Phase::failed ? progress.failed_in == Phase::installing
                                                         : progress.phase != Phase::checking;
  const bool has_name = !progress.driver_name.empty() && is_label_value(progress.driver_name);
  set_label(withheld_label,
            withholds && has_name ? std::optional(progress.driver_name) : std::nullopt);
  if (node_.meta.label(progress_key) != name_of(progress.phase) || progress_of(node_) != progress) {
    patch_["metadata"]["labels"][progress_key] = name_of(progress.phase);
    patch_["metadata"]["annotations"][progress_key] = to_annotation(progress);
  }
  flush();
}

void NodeWriter::release(const Progress& progress, const char* reason, const std::string& message) {
  // Someone may have lifted our cordon and set their own, or have applied theirs on top of it.
  const auto& setters = node_.cordoned_by;
  const bool only_ours = progress.cordoned && std::ranges::all_of(setters, [](const auto& one) {
                           return one == field_manager;
                         });
  if (only_ours && node_.meta.annotation(keep_cordon_annotation) != "true")
    patch_["spec"]["unschedulable"] = nullptr;
  for (const auto& [key, value] : progress.drain_labels) {
    if (node_.meta.label(key) != value) continue;  // Someone has changed it since.
    const auto former = progress.former_labels.find(key);
    set_label(
        key, former == progress.former_labels.end() ? std::nullopt : std::optional(former->second));
  }
  set_label(withheld_label, std::nullopt);
  patch_["metadata"]["labels"][progress_key] = nullptr;
  patch_["metadata"]["annotations"][progress_key] = nullptr;
  flush();
  client_.count_result(reason);
  client_.record(
      node_, Severity::normal, reason,
      message + (node_.cordoned ? "; the node stays cordoned, as someone else wants that" : ""));
}

void NodeWriter::set_label(const std::string& key, const std::optional<std::string>& value) {
  const auto& labels = node_.meta.labels;
  if (value != (labels.contains(key) ? std::optional(labels.at(key)) : std::nullopt))
    patch_["metadata"]["labels"][key] = value ? Json(*value) : Json();
}

void NodeWriter::flush() {
  if (patch_.is_null()) return;
  patch_["metadata"]["resourceVersion"] = node_.meta.version.text;
  node_ = client_.patch_node(node_, std::exchange(patch_, {}));
}

void NodeRollout::start(const Assessment& assessment) {
  progress_.approved = is_approved(node_);
  progress_.pinned = assessment.proven;
  writer_.drop_approval();
  begin(assessment.part, true);
  client_.record(node_, Severity::normal, "RolloutStarted",
                 fmt::format("{} {}, for the config {}",
                             assessment.lost ? "after a reboot, reinstalling" : "installing",
                             target_version(), rollout_.config.meta.name));
}

void NodeRollout::advance() {
  progress_.driver_name = spec_.driver_name;  // An earlier release did not store it.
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
    case Phase::validating:
      return validate();
    case Phase::failed:
      return recover();
  }
}

void NodeRollout::check() {
  if (cancel_or_hold()) return;
  const auto job = job_of(client_, progress_);
  if (!job) return create_job();
  if (job->state == JobState::not_host_managed) return begin(progress_.part, false);
  if (job->state == JobState::succeeded) {
    writer_.mark_host_managed();
    if (resume_firmware()) return;
    return writer_.release(progress_, "HostManagedDriver",
                           "the host manages its own driver, which is left alone");
  }
  if (job->state == JobState::failed)
    return fail(describe_failure("the host check has failed", job->message));
  if (is_overdue(spec_.policy.install_timeout))
    fail(describe_failure("the host check has timed out", "its pod has not ended"));
}

void NodeRollout::drain() {
  // The Job is made before the node says so, and a kill may have come between.
  if (!job_of(client_, progress_)) {
    if (cancel_or_hold()) return;
    auto holders = client_.drain(
        spec_, node_, fmt::format("to install {} on {}", target_version(), node_.meta.name));
    if (!holders.empty()) {
      progress_.drained_at.reset();  // The backend is needed to unprepare them.
      const auto count = holders.size();
      holders.resize(std::min(count, most_holders_named));
      const auto named =
          join(holders) +
          (count > holders.size() ? fmt::format(" and {} more", count - holders.size()) : "");
      if (is_overdue(spec_.policy.drain_timeout))
        return fail("the drain has timed out, waiting for " + named);
      client_.requeue_at(client_.now() + 1);
      return set_message("waiting for " + named);
    }
    if (!is_backend_closed()) return;
    create_job();
    if (progress_.phase == Phase::failed) return;
  }
  progress_.boot_id = node_.boot_id;
  enter(Phase::installing,
        fmt::format("the Job {} is installing {}", progress_.job, target_version()));
}

// This goes by the clock, because an agent may not write to its Node, and may have no slices.
bool NodeRollout::is_backend_closed() {
  if (!keeps_devices_open(spec_)) return true;
  const auto drained_at = progress_.drained_at.value_or(client_.now());
  const auto due = drained_at + core::time_to_close_backend.count();
  if (client_.now() >= due) return true;
  progress_.drained_at = drained_at;
  set_message("giving the agent time to close the backend " + spec_.backend);
  client_.requeue_at(due);
  return false;
}

void NodeRollout::await_installer() {
  const auto job = job_of(client_, progress_);
  if (!job)
    return fail(fmt::format("the Job {} was deleted before it was seen to end", progress_.job));
  const auto last_error_or = [&](const std::string& fallback) {
    return progress_.installer_error.empty() ? fallback : progress_.installer_error;
  };
  if (job->state == JobState::running) {
    if (!is_overdue(spec_.policy.install_timeout)) return watch_restarts();
    fail(describe_failure("the installer has timed out", last_error_or("its pod has not ended")));
  } else if (job->state != JobState::succeeded) {
    fail(describe_failure("the installer has failed", last_error_or(job->message)));
  } else if (progress_.needs_reboot) {
    enter(Phase::rebooting, fmt::format("{} is installed; power-cycle the node", target_version()));
    client_.record(node_, Severity::warning, "RebootRequired", progress_.message);
  } else {
    await_report();
  }
}

// The Job's deadline deletes its pod, and with it the reason for which the installer kept failing.
void NodeRollout::watch_restarts() {
  const auto installer = spec_.installers.find(progress_.part);
  if (progress_.phase != Phase::installing || installer == spec_.installers.end() ||
      installer->second.done_when.empty())
    return;
  client_.requeue_at(client_.now() + restart_poll_seconds);
  const auto error = core::printable(client_.job_failure(client_.job_named(progress_.job)));
  if (error.empty()) return;
  progress_.installer_error = error;
  set_message(fmt::format("the Job {} is trying again to install {}: {}", progress_.job,
                          target_version(), error));
}

void NodeRollout::await_reboot() {
  if (node_.ready && node_.boot_id != progress_.boot_id) await_report();
}

void NodeRollout::verify() {
  if (seen_.reported.is_at(progress_.part, progress_.reported_version)) return finish();
  // The reboot that new firmware needs may have lost the driver, without which nothing is reported.
  const auto now = assess(spec_, node_, seen_);
  if (progress_.part == Part::firmware &&
      (now.lost || (now.driverless && may_continue_unapproved()))) {
    progress_.flashed = progress_.pinned = true;
    return begin(Part::driver, !now.lost);
  }
  if (!is_overdue(spec_.policy.verify_timeout)) return;
  const auto reported = seen_.reported.text(progress_.part);
  fail(fmt::format("the installer has succeeded, but the backend reports {} instead of {}",
                   reported.empty() ? "no version" : reported, progress_.reported_version));
}

void NodeRollout::validate() {
  const auto job = job_of(client_, progress_);
  if (!spec_.validation)
    return writer_.release(progress_, "RolloutSucceeded", "no validation is asked for any more");
  const auto& validation = *spec_.validation;
  if (!job) {
    if (!validation.job.supports(node_.os_image))
      return fail(no_image_for(node_, "the validation"));
    if (!validation.device_class.empty()) {
      if (const auto refusal = client_.create_claim_template(validation_template(
              rollout_.config, validation.device_class, client_.job_named("").namespace_name)))
        return fail(*refusal);
    }
    create_job();
  } else if (job->state == JobState::succeeded) {
    writer_.release(progress_, "RolloutSucceeded", "the node has passed the validation");
  } else if (job->state != JobState::running) {
    fail(describe_failure("the validation has failed", job->message));
  } else if (is_overdue(validation.timeout)) {
    fail(describe_failure("the validation has timed out", "its pod has not ended"));
  }
}

void NodeRollout::recover() {
  const bool is_reported = seen_.reported.is_at(progress_.part, progress_.reported_version);
  if (progress_.failed_in == Phase::verifying && is_reported) return finish();
  if (has_installed(client_, progress_)) {  // The installer has succeeded after its timeout.
    if (rollout_.budget.take(node_)) await_installer();
    return;
  }
  const bool asked =
      is_approved(node_) || (spec_.policy.auto_upgrade && progress_.revision != spec_.revision);
  if (!asked || !rollout_.blocked_by.empty() || !node_.ready ||
      is_installer_running(client_, progress_))
    return;
  const auto now = assess(spec_, node_, seen_);
  if (now.state == Assessment::State::unreported && now.part == Part::firmware &&
      !is_approved(node_))
    return;
  if (now.state == Assessment::State::no_image) return;
  const bool is_done =
      now.state == Assessment::State::up_to_date || now.state == Assessment::State::host_managed;
  if ((!is_done || spec_.validation) && !rollout_.budget.take(node_)) return;
  progress_.approved |= is_approved(node_);
  writer_.drop_approval();
  if (is_done) return conclude("the node has the declared versions");
  progress_.pinned = true;
  begin(now.part, progress_.failed_in == Phase::checking);
}

void NodeRollout::finish() {
  if (progress_.part == Part::driver) {
    writer_.record_driver({spec_.backend, progress_.version, node_.boot_id});
    if (resume_firmware()) return;
    // The firmware follows under the same cordon, so that the node's pods are evicted only once.
    const auto now = assess(spec_, node_, seen_);
    if (may_continue_unapproved() && now.state == Assessment::State::outdated &&
        now.part == Part::firmware) {
      progress_.pinned = false;
      progress_.has_new_driver = true;
      return begin(Part::firmware, false);
    }
  }
  conclude("the backend reports " + target_version());
}

void NodeRollout::conclude(const std::string& message) {
  if (!spec_.validation) return writer_.release(progress_, "RolloutSucceeded", message);
  progress_.revision = spec_.revision;
  progress_.job = new_job_name(node_, Phase::validating, progress_.part);
  enter(Phase::validating,
        fmt::format("{}; the Job {} is testing the devices", message, progress_.job));
}

bool NodeRollout::resume_firmware() {
  if (!std::exchange(progress_.flashed, false) || !spec_.installers.contains(Part::firmware))
    return false;
  set_target(Part::firmware);
  await_report();
  return true;
}

bool NodeRollout::may_continue_unapproved() const {
  return spec_.policy.auto_upgrade || (progress_.approved && progress_.revision == spec_.revision);
}

bool NodeRollout::cancel_or_hold() {
  const bool is_unwanted = !spec_.installers.contains(progress_.part) ||
                           (progress_.part == Part::driver && is_host_managed(node_));
  const bool has_changed = progress_.revision != spec_.revision;
  if (is_unwanted || (has_changed && !progress_.pinned)) {
    cancel(fmt::format("{} is no longer what is asked for", target_version()));
  } else if (!progress_.pinned && (!rollout_.blocked_by.empty() || rollout_.halted)) {
    // An approval that was used up holds for the next attempt.
    if (progress_.approved) writer_.keep_approval();
    cancel(rollout_.blocked_by.empty() ? "another node has failed" : rollout_.blocked_by);
  } else if (!rollout_.blocked_by.empty()) {
    progress_.since = client_.now() / 60 * 60;  // A pause does not count towards the timeout.
    set_message(rollout_.blocked_by);
  } else if (has_changed) {
    begin(progress_.part, progress_.phase == Phase::checking);
  } else {
    return false;
  }
  return true;
}

void NodeRollout::cancel(const std::string& reason) {
  if (progress_.has_new_driver && spec_.validation) return conclude(reason);
  writer_.release(progress_, "RolloutCancelled", reason);
}

void NodeRollout::set_target(Part part) {
  const auto& installer = spec_.installers.at(part);
  progress_.revision = spec_.revision;
  progress_.part = part;
  progress_.version = installer.version;
  progress_.reported_version = installer.reported_version;
  progress_.needs_reboot = installer.needs_reboot;
}

void NodeRollout::await_report() {
  enter(Phase::verifying, "waiting for the backend to report " + target_version());
}

void NodeRollout::begin(Part part, bool with_check) {
  set_target(part);
  const bool checks = with_check && !spec_.installers.at(part).host_check.empty();
  const auto phase = checks ? Phase::checking : Phase::draining;
  progress_.job = new_job_name(node_, phase, part);
  progress_.installer_error.clear();
  progress_.driver_name = spec_.driver_name;
  for (const auto& [key, value] : checks ? TextMap() : spec_.drain.node_labels) {
    const bool is_new = progress_.drain_labels.insert_or_assign(key, value).second;
    if (is_new && node_.meta.labels.contains(key))
      progress_.former_labels[key] = node_.meta.label(key);
  }
  enter(phase, checks ? "asking whether the host manages its own driver"
                      : "draining, to install " + target_version());
}

void NodeRollout::enter(Phase phase, const std::string& message) {
  progress_.phase = phase;
  progress_.since = client_.now();
  progress_.drained_at.reset();
  set_message(message);
  log::info("rollouts: {}: {}: {}", node_.meta.name, name_of(phase), message);
  client_.requeue_at(progress_.since);
}

void NodeRollout::set_message(const std::string& message) {
  progress_.message = core::printable(message);
  if (progress_.phase != Phase::failed) progress_.failed_in = {};
  writer_.save(progress_);
}

void NodeRollout::fail(const std::string& cause) {
  progress_.failed_in = progress_.phase;
  enter(Phase::failed, fmt::format("{}: {}", target_version(), cause));
  rollout_.halted |= spec_.policy.halts_on_failure;
  client_.count_result("RolloutFailed");
  client_.record(node_, Severity::warning, "RolloutFailed",
                 fmt::format("{}; to try again, annotate the node with {}=true", progress_.message,
                             approval_annotation));
}

bool NodeRollout::is_overdue(std::chrono::seconds timeout) {
  // A new leader allows each node some time, since nothing was done while there was no leader.
  const auto due = std::max(progress_.since + 1 + timeout.count(),
                            client_.leader_since() + std::min(timeout, 60s).count());
  if (client_.now() >= due) return true;
  client_.requeue_at(due);
  return false;
}

void NodeRollout::create_job() {
  const auto job = client_.job_named(progress_.job);
  if (const auto refusal = client_.create_job(
          job_manifest(rollout_.config, spec_, node_, progress_, job.namespace_name)))
    fail(*refusal);
}

std::string NodeRollout::describe_failure(const std::string& what,
                                          const std::string& fallback) const {
  const auto job = client_.job_named(progress_.job);
  const auto detail = client_.job_failure(job);
  return fmt::format("{}, in the Job {}: {}", what, job.key(), detail.empty() ? fallback : detail);
}

std::string NodeRollout::target_version() const {
  return fmt::format("{} {} {}", spec_.backend, name_of(progress_.part), progress_.version);
}

bool runs_installer(RolloutClient& client, const Node& node) {
  const auto progress = progress_of(node);
  return progress && is_installer_running(client, *progress);
}

void release_orphan(RolloutClient& client, Node& node) {
  auto progress = progress_of(node).value();
  if (is_installer_running(client, progress)) return;
  // The Job is made before the node says so, and the config may have let the node go in between.
  if (progress.phase == Phase::draining && job_of(client, progress)) {
    progress.phase = Phase::installing;
    progress.boot_id = node.boot_id;
  }
  NodeWriter writer(client, node);
  const bool owes_reboot = progress.needs_reboot && progress.boot_id == node.boot_id &&
                           (progress.phase == Phase::rebooting || has_installed(client, progress));
  if (owes_reboot && !is_skipped(node)) {
    progress.phase = Phase::rebooting;
    progress.failed_in = {};
    progress.message =
        "no config asks for this node's rollout any more, but the node still needs a power cycle";
    return writer.save(progress);
  }
  writer.release(progress, "RolloutCancelled", "no config asks for this node's rollout any more");
}

}  // namespace polydra::controller
