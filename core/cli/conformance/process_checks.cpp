// Checks how the backend's process behaves: its threads, open files, exit and side effects.
#include <csignal>
#include <future>

#include "core/base/text.hpp"
#include "core/cli/conformance/checks.hpp"

namespace polydra::core::conformance {
namespace {

std::string check_concurrency(Session& session, Violations& found) {
  if (!session.description.concurrent) throw Skipped("the backend takes one call at a time");
  constexpr int max_rounds = 30;
  auto& backend = session.backend();
  const auto ids = session.primary_ids();
  using Job = std::function<void(Violations&)>;
  const Job edits = [&](auto& own) { compare_edits(session, backend, "during other calls", own); };
  std::vector<Job> jobs{edits, edits, edits, [&](auto&) { scan_of(backend); }};
  if (backend.offers("telemetry")) jobs.emplace_back([&](auto&) { backend.telemetry({}); });
  if (backend.offers("labels")) jobs.emplace_back([&](auto&) { backend.labels(); });
  if (backend.offers("affinity") && !ids.empty())
    jobs.emplace_back([&](auto&) { backend.affinity(ids); });
  // A call that fails even when it runs alone has been reported by its own check.
  std::erase_if(jobs, [&](const Job& job) {
    Violations alone;
    return refusal_of(backend, [&] { job(alone); }) || !alone.errors.empty();
  });
  const auto deadline = after(1s);
  const auto repeat = [&](const Job& job) {
    Violations own;
    for (int round = 0; round == 0 || (round < max_rounds && Clock::now() < deadline); ++round)
      job(own);
    return own;
  };
  std::vector<std::future<Violations>> runs;
  runs.reserve(jobs.size());
  for (const auto& job : jobs) runs.push_back(std::async(std::launch::async, repeat, job));
  for (auto& run : runs) {
    for (const auto& text : run.get().errors) found.error("{}", text);
  }
  return "the answers stay the same while calls overlap";
}

std::string check_devices_closed(Session& session, Violations& found) {
  if (session.scan.devices.empty()) session.require_devices();
  const auto& root = session.config.host_root;
  std::error_code ignored;
  std::set<fs::path> nodes;
  std::set<std::string> paths;
  for (const auto& sample : session.accepted) {
    for (const auto& node : nodes_in(sample.edits)) paths.insert(host_path_of(node));
  }
  for (const auto& path : paths)
    nodes.insert(fs::weakly_canonical(root / fs::path(path).relative_path(), ignored));
  const auto dev = fs::weakly_canonical(root / "dev", ignored).string() + "/";
  const fs::path descriptors = fmt::format("/proc/{}/fd", session.backend().process().pid());
  for (const auto& number : list_directory(descriptors)) {
    const auto status = fs::status(descriptors / number, ignored);
    if (!fs::exists(status) || is_memory_device(descriptors / number)) continue;
    const auto target = fs::read_symlink(descriptors / number, ignored).string();
    if (nodes.contains(target)) {
      found.error("the backend keeps {} open, which it gives to containers", quote(target));
    } else if (fs::is_character_file(status) ||
               (target.starts_with(dev) && !fs::is_directory(status))) {
      found.warn("the backend keeps {} open", quote(target));
    }
  }
  if (!session.description.keeps_open) return "the backend has no device open between calls";
  auto kept = std::exchange(found, {});
  found.notes = std::move(kept.errors);
  found.notes.insert(found.notes.end(), kept.warnings.begin(), kept.warnings.end());
  return "the backend has DRA_BACKEND_KEEPS_OPEN, so the agent closes it for a reset";
}

std::string check_close(Session& session, Violations& /*found*/) {
  auto& process = session.backend().process();
  process.stop();
  const auto [failure, signal] = process.exit();
  session.stop_main();
  if (!failure) return "the backend's process exits cleanly";
  // SIGALRM comes from the host process's own timer, and SIGKILL from this process.
  const bool hung = signal == SIGALRM || signal == SIGKILL;
  throw ProcessDied((hung ? "hung" : *failure) + " in close", hung);
}

std::string check_read_only(Session& session, Violations& found) {
  for (const auto& [file, check] : session.created_files)
    found.error("the backend created {}, during the check {}", file, check);
  return "the backend left nothing in state_dir or in the empty host_root";
}

}  // namespace

std::vector<Check> process_checks() {
  return {
      {"concurrency", check_concurrency,
       "With DRA_BACKEND_CONCURRENT, edits and affinity may overlap any other call, and "
       "telemetry and labels may overlap enumerate.",
       "Guard what the calls share with a mutex and use no static buffer, or leave the flag out."},
      {"devices-closed", check_devices_closed,
       "A backend keeps no device open, unless it sets DRA_BACKEND_KEEPS_OPEN. Many can be opened "
       "only once, and an open one can be neither reset nor unbound.",
       "Close each device before the call that opened it returns. If a vendor's library cannot, "
       "set the flag."},
      {"close", check_close,
       "close frees self and ends the backend's threads, within 0.8 s; then the process is killed.",
       "Wake your threads and join them before freeing what they use."},
      {"read-only", check_read_only,
       "With DRA_HOST_READ_ONLY a backend writes, tunes and resets nothing, because commands "
       "run it while an agent is running. edits never has side effects.",
       "Test host->flags before each write, and move the work of edits to prepare."},
  };
}

}  // namespace polydra::core::conformance
