#include "controller/configs/settings_check.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/manifests.hpp"
#include "core/base/files.hpp"
#include "core/base/process.hpp"

namespace polydra::controller {
namespace {

constexpr std::size_t most_verdicts = 1000;

std::string ask_agent(const core::fs::path& prefix, const std::string& toml,
                      const std::stop_token& stop) {
  const core::Fd file(::memfd_create("config.toml", MFD_CLOEXEC));
  const auto path = fmt::format("/proc/{}/fd/{}", ::getpid(), file.get());
  core::write_at(file, toml, 0, path);
  // No machine is shown to the backends, so that they look at nothing but their settings.
  const auto ending = core::run_to_end(
      {{prefix / "bin/polydra", "config", "check", "-o", "json", "--config", path,
        "--host-root=/nonexistent", "--state-dir=/nonexistent",
        "--kubeconfig=", "--log-level=error", "--backend-dir", prefix / "lib/dra-backends"}},
      after(60s), stop);
  if (ending.output.empty())
    throw Error("polydra config check {}", ending.failure.value_or("printed nothing"));
  const auto answer = core::parse_json(ending.output, "the answer of polydra config check");
  if (bool_of(answer, "ok")) return "";
  // The errors begin with a file and a line, which mean nothing to whoever wrote the config.
  const auto& first = items_of(answer, "causes").at(0);
  const auto backend = text_of(first, "backend");
  return (backend.empty() ? "" : "backends." + backend + ": ") + text_of(first, "cause");
}

}  // namespace

void SettingsCheck::require_valid(const AgentSpec& agent, const std::stop_token& stop) {
  static const auto prefix = core::fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  if (!core::stamp_of(prefix / "bin/polydra")) return;
  auto settings = agent.general;
  // An image may replace a built-in backend with one that has other settings.
  if (agent.backend_images.empty()) {
    for (const auto& known : built_in_classes())
      settings["backends"][known.first] = member(agent.backends, known.first);
  }
  const auto toml = to_toml(settings);
  if (verdicts_.size() > most_verdicts) verdicts_.clear();
  if (!verdicts_.contains(toml)) verdicts_.emplace(toml, ask_agent(prefix, toml, stop));
  if (const auto& verdict = verdicts_.at(toml); !verdict.empty()) throw InvalidSpec("{}", verdict);
}

}  // namespace polydra::controller
