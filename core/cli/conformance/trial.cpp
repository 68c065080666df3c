#include "core/cli/conformance/trial.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/process.hpp"
#include "core/base/text.hpp"
#include "core/cli/conformance/exports.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {
namespace {

constexpr const char* entry_symbol = "dra_backend_entry";
constexpr const char* absent_id = "no-such-device";
constexpr const char* state_dir = "state_dir";
constexpr const char* empty_root = "host_root";

fs::path make_scratch_dir() {
  // A container's root is often read-only, but its /dev/shm is not.
  for (const auto& parent : {environment_variable("TMPDIR").value_or("/tmp"), {"/dev/shm"}}) {
    auto name = fs::absolute(parent).string() + "/polydra-check-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) continue;
    for (const char* directory : {state_dir, empty_root})
      make_directories(fs::path(name) / directory);
    return name;
  }
  throw Error("cannot create a scratch directory; set TMPDIR to a directory that you can write");
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(),
                     [&](auto start) { return text.starts_with(start); });
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Scan scan_of(Backend& backend) {
  auto result = backend.scan({.node_labels = TextMap()});
  if (!result.failure) return std::move(result.scan);
  throw Error("{}{}", *result.failure,
              result.wants_node_labels ? " (it asked for the node's labels, and got none)" : "");
}

/// The backend's reason, if it fails the call. Throws if its process dies instead.
std::optional<std::string> refusal_of(Backend& backend, const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const Error& error) {
    if (backend.exit_reason()) throw;
    return error.what();
  }
}

std::vector<std::string> texts_in(const Edits& edits) {
  std::vector<std::string> texts;
  for (const auto& node : edits.nodes) texts.insert(texts.end(), {node.path, node.host_path});
  for (const auto& mount : edits.mounts) texts.insert(texts.end(), {mount.path, mount.host_path});
  for (const auto& variable : edits.env) texts.push_back(variable.second);
  for (const auto& hook : edits.hooks) {
    texts.push_back(hook.path);
    texts.insert(texts.end(), hook.args.begin(), hook.args.end());
    texts.insert(texts.end(), hook.env.begin(), hook.env.end());
  }
  return texts;
}

/// Whether `directory`, or a path in it, stands in the text as a path of its own.
bool mentions(const std::string& text, const std::string& directory) {
  const auto in_name = [](char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
  };
  const auto padded = ' ' + text + ' ';
  for (auto at = padded.find(directory); at != std::string::npos;
       at = padded.find(directory, at + 1)) {
    if (!in_name(padded[at - 1]) && !in_name(padded[at + directory.size()])) return true;
  }
  return false;
}

// /dev/null, /dev/urandom and their like.
bool is_memory_device(const struct stat& status) {
  return S_ISCHR(status.st_mode) && major(status.st_rdev) == 1;
}

}  // namespace

Trial::Trial(Config config, fs::path file)
    : config_(std::move(config)), file_(std::move(file)), scratch_(make_scratch_dir()) {}

Trial::~Trial() {
  backend_.reset();
  std::error_code left_behind;
  fs::remove_all(scratch_, left_behind);
}

void Trial::open_at(Backend& backend, const fs::path& host_root) {
  backend.open({.backend_name = backend.name(),
                .driver_name = settings_.driver_name,
                .node_name = config_.node_name,
                .host_root = host_root,
                .state_dir = scratch_ / state_dir,
                .plugin_dir = config_.kubernetes.plugins_dir / settings_.driver_name,
                .read_only = true,
                .settings = settings_.values});
}

std::unique_ptr<InspectedBackend> Trial::start(const fs::path& host_root, Scan& scan) {
  auto started = std::make_unique<InspectedBackend>(file_, config_.timeouts);
  (*started)->describe();
  open_at(**started, host_root);
  scan = scan_of(**started);
  return started;
}

Backend& Trial::backend() {
  if (Scan again; !backend_) backend_ = start(config_.host_root, again);
  return **backend_;
}

Backend& Trial::backend_with(const std::string& call) {
  if (!description_.calls.contains(call)) throw Skipped("it has no {}, which is optional", call);
  return backend();
}

void Trial::require_devices() const {
  if (!usable_.empty()) return;
  throw Skipped("{}", scan_.devices.empty() ? "it found no devices" : "no device is healthy");
}

void Trial::require_edits() const {
  require_devices();
  if (accepted_.empty()) throw Skipped("it gave no edits");
}

std::vector<std::string> Trial::primary_ids() const {
  std::vector<std::string> ids;
  for (const auto& device : usable_) {
    if (!device.secondary) ids.push_back(device.hardware_id);
  }
  return ids;
}

std::set<std::string> Trial::node_paths() const {
  std::set<std::string> paths;
  for (const auto& accepted : accepted_) {
    for (const auto& part : parts_of(accepted.edits)) {
      for (const auto& node : part.nodes) {
        paths.insert(node.host_path.empty() ? node.path : node.host_path);
      }
    }
  }
  return paths;
}

std::optional<std::string> Trial::finish(const std::string& check) {
  for (const char* directory : {state_dir, empty_root}) {
    for (const auto& name : list_directory(scratch_ / directory)) {
      written_.emplace(fmt::format("{} in {}", quote(name), directory), check);
    }
  }
  auto death = backend_ ? (*backend_)->exit_reason() : std::nullopt;
  if (death) backend_.reset();
  return death;
}

std::string Trial::file(Faults& /*faults*/) {
  require_trustworthy(file_);
  if (file_.extension() != ".so") throw Error("its name does not end in .so");
  return "the agent would load it as the backend " + file_.stem().string();
}

// The host loads, checks the table and describes in one call, so its words tell which step failed.
std::string Trial::loads(Faults& /*faults*/) {
  backend_ = std::make_unique<InspectedBackend>(file_, config_.timeouts);
  describe_failure_ =
      refusal_of(backend(), [&] { description_ = backend().describe(); }).value_or("");
  if (starts_with_any(describe_failure_, {"cannot read it", "it is not a", "it is cut short",
                                          "it cannot be loaded"})) {
    throw Error("{}", describe_failure_);
  }
  return "in a host process, with every symbol resolved";
}

std::string Trial::exports(Faults& faults) {
  const auto symbols = exports_of(file_);
  if (!symbols) throw Skipped("the file has no section table");
  std::vector<std::string> weak;
  for (const auto& symbol : *symbols) {
    if (symbol.weak) weak.push_back(symbol.name);
    if (!symbol.weak && symbol.name != entry_symbol) {
      faults.error("it also exports {}", quote(symbol.name));
    }
  }
  if (!weak.empty()) {
    faults.warn("it also exports {} from headers, such as {}", counted(weak.size(), "weak symbol"),
                quote(weak[0]));
  }
  return fmt::format("only {}", entry_symbol);
}

std::string Trial::abi(Faults& /*faults*/) {
  if (starts_with_any(describe_failure_,
                      {"it is built for ABI", "its table of", "its dra_backend_entry"})) {
    throw Error("{}", describe_failure_);
  }
  const std::vector<std::string> calls(description_.calls.begin(), description_.calls.end());
  return calls.empty() ? "it has the required calls" : "it also has " + join(calls);
}

std::string Trial::description(Faults& faults) {
  if (!describe_failure_.empty()) throw Error("{}", describe_failure_);
  settings_ = settings_for(config_, file_.stem(), description_);
  judge_description(description_, faults);
  return fmt::format("{}, with {} and {}", description_.driver_name,
                     counted(description_.settings.size(), "setting"),
                     counted(description_.parameters.size(), "parameter"));
}

std::string Trial::open(Faults& /*faults*/) {
  open_at(backend(), config_.host_root);
  return "read-only, with host_root " + config_.host_root.string();
}

std::string Trial::enumerate(Faults& /*faults*/) {
  scan_ = scan_of(backend());
  auto published = validated(scan_, config_.host_root);
  for (auto& device : published.devices) {
    if (published.health[device.hardware_id].health != Health::healthy) continue;
    usable_.push_back(std::move(device));
  }
  if (!scan_.devices.empty()) return counted(scan_.devices.size(), "device");
  return "no devices; to check more, run this beside the hardware, or give --host-root a copy of "
         "its files";
}

std::string Trial::devices(Faults& faults) {
  if (scan_.devices.empty() && scan_.problems.empty()) require_devices();
  judge_devices(scan_, config_.host_root, faults);
  return "the API server would take them as they are";
}

std::string Trial::health(Faults& faults) {
  backend_with("health");
  if (scan_.devices.empty() && scan_.health.empty()) require_devices();
  judge_health(scan_, faults);
  return fmt::format("{} of {} healthy", usable_.size(), scan_.devices.size());
}

std::string Trial::stable(Faults& faults) {
  for (int round = 0; round < 3; ++round) judge_sameness(scan_, scan_of(backend()), faults);
  return "the same in three more calls";
}

std::string Trial::second_process(Faults& faults) {
  backend();
  Scan seen;
  start(config_.host_root, seen);
  judge_sameness(scan_, seen, faults);
  return "one started beside the first lists the same";
}

std::string Trial::no_hardware(Faults& /*faults*/) {
  Scan seen;
  start(scratch_ / empty_root, seen);
  if (seen.devices.empty()) return "with an empty host_root it lists nothing";
  return fmt::format("with an empty host_root it still lists {}",
                     counted(seen.devices.size(), "device"));
}

std::string Trial::edits_in(Mode mode, Faults& faults) {
  require_devices();
  const auto claims = trial_claims(usable_, description_, mode);
  std::vector<std::string> refusals;
  for (const auto& claim : claims) {
    const auto refusal = refusal_of(backend(), [&] {
      accepted_.push_back({claim, backend().edits(claim.holding)});
      judge_edits(accepted_.back().edits, faults);
    });
    if (!refusal) continue;
    // These are the host's words, not a reason of the backend's.
    if (starts_with_any(*refusal, {"edits failed without", "edits called", "edits gave"})) {
      faults.error("{}", *refusal);
    }
    refusals.push_back(fmt::format("{}: {}", claim.label, *refusal));
  }
  if (refusals.empty()) return "valid CDI for " + counted(claims.size(), "claim");
  if (refusals.size() == claims.size() && faults.errors.empty()) {
    // One that names nothing for a mode may not mean to serve it.
    const auto& name =
        mode == Mode::standalone ? description_.cdi_kind : description_.resource_name;
    (mode != Mode::dra && name.empty() ? faults.warnings : faults.errors)
        .push_back("it refuses every claim, such as " + refusals[0]);
  }
  return fmt::format("valid CDI for {}; it refuses {}, such as {}",
                     counted(claims.size() - refusals.size(), "claim"), refusals.size(),
                     refusals[0]);
}

void Trial::compare_edits(Backend& backend, std::string_view when, Faults& faults) const {
  for (const auto& accepted : accepted_) {
    const auto& claim = accepted.claim;
    ClaimEdits again;
    if (const auto refusal = refusal_of(backend, [&] { again = backend.edits(claim.holding); })) {
      faults.error("{}, it refuses {}: {}", when, claim.label, *refusal);
    } else if (encode(again) != encode(accepted.edits)) {
      faults.error("{}, the edits for {} differ", when, claim.label);
    }
  }
}

std::string Trial::edits_repeat(Faults& faults) {
  require_edits();
  compare_edits(backend(), "asked again", faults);
  Scan seen;
  if (faults.errors.empty()) {
    compare_edits(**start(config_.host_root, seen), "in a new process", faults);
  }
  return "the same when asked again, and in a new process";
}

std::string Trial::edits_host_root(Faults& faults) {
  require_edits();
  auto root = (config_.host_root / "").parent_path().string();
  auto answers = accepted_;
  // Every path starts with "/", so the same machine is shown to it under another name.
  if (root == "/") {
    root = "/proc/self/root";
    Scan seen;
    const auto other = start(root, seen);
    for (auto& answer : answers) {
      const auto ask = [&] { answer.edits = (*other)->edits(answer.claim.holding); };
      if (const auto refusal = refusal_of(**other, ask)) {
        throw Skipped("with host_root {} it refuses {}: {}", root, answer.claim.label, *refusal);
      }
    }
  }
  const auto is_from_a_setting = [&](const std::string& text) {
    return std::any_of(settings_.values.begin(), settings_.values.end(), [&](const auto& setting) {
      return setting.second.starts_with(root) && mentions(text, setting.second);
    });
  };
  for (const auto& answer : answers) {
    for (const auto& part : parts_of(answer.edits)) {
      for (const auto& text : texts_in(part)) {
        if (!mentions(text, root) || is_from_a_setting(text)) continue;
        faults.error("with host_root {} it gives {}", root, quote(text));
      }
    }
  }
  return "no edit holds " + root;
}

std::string Trial::edits_nodes(Faults& faults) {
  require_edits();
  const auto paths = node_paths();
  if (paths.empty()) throw Skipped("its edits have no device nodes");
  for (const auto& path : paths) {
    std::error_code error;
    const auto status =
        fs::symlink_status(config_.host_root / fs::path(path).relative_path(), error);
    struct stat own {};
    if (fs::is_symlink(status) || fs::is_directory(status)) {
      faults.error("{} is a {}", quote(path),
                   fs::is_symlink(status) ? "symbolic link" : "directory");
    } else if (error && (::lstat(path.c_str(), &own) != 0 || !is_memory_device(own))) {
      faults.warn("{} is not there under {}: {}", quote(path), config_.host_root.native(),
                  error.message());
    }
  }
  return counted(paths.size(), "node") + " found on the machine";
}

std::string Trial::unknown_device(Faults& /*faults*/) {
  auto& subject = backend();
  const auto holding = devices_of({{absent_id, absent_id}}, description_, Mode::dra);
  const auto refusal = refusal_of(subject, [&] { subject.edits(holding); });
  refusal_of(subject, [&] { subject.telemetry({{absent_id, holding.holder}}); });
  refusal_of(subject, [&] { subject.affinity({absent_id}); });
  return refusal ? "edits says: " + *refusal : "no call crashes, though edits does not refuse it";
}

std::string Trial::prepare(Faults& /*faults*/) {
  backend_with("prepare");
  throw Skipped("it may reset a device that is in use, so only an agent calls it");
}

// Only where the backend sees no hardware at all, so that nothing can be harmed.
std::string Trial::unprepare(Faults& faults) {
  backend_with("unprepare");
  Scan seen;
  std::unique_ptr<InspectedBackend> idle;
  try {
    idle = start(scratch_ / empty_root, seen);
  } catch (const Error&) {
    throw Skipped("it does not start with an empty host_root, the only safe place to call it");
  }
  if (!seen.devices.empty()) {
    throw Skipped("it lists devices even with an empty host_root, so a call could reach them");
  }
  const auto holding = devices_of({{absent_id, absent_id}}, description_, Mode::dra);
  for (int round = 0; round < 2; ++round) {
    if (const auto refusal = refusal_of(**idle, [&] { (*idle)->unprepare(holding); })) {
      faults.error("for a device that has vanished, it says: {}", *refusal);
    }
  }
  return "succeeds twice for a vanished device, in a read-only run without hardware";
}

std::string Trial::adopt(Faults& faults) {
  const auto holdings = backend_with("adopt").adopt();
  judge_adoption(holdings, faults);
  return counted(holdings.size(), "holder") + " left by another driver";
}

std::string Trial::telemetry(Faults& faults) {
  auto& subject = backend_with("telemetry");
  std::vector<Usage> usages;
  for (const auto& device : usable_) usages.push_back({device.hardware_id, "check"});
  const auto idle = subject.telemetry({});
  const auto held = subject.telemetry(usages);
  if (idle.empty() && held.empty()) throw Skipped("it gave no readings");
  for (const auto* readings : {&idle, &held}) judge_readings(*readings, scan_, faults);
  judge_counters(idle, held, faults);
  return counted(held.size(), "reading");
}

std::string Trial::labels(Faults& faults) {
  const auto given = backend_with("labels").labels();
  if (given.empty()) throw Skipped("it gave no labels");
  judge_labels(given, faults);
  return counted(given.size(), "label");
}

std::string Trial::affinity(Faults& faults) {
  constexpr std::size_t most_pairs = 16;
  auto& subject = backend_with("affinity");
  require_devices();
  const auto ids = primary_ids();
  if (ids.empty()) throw Skipped("no primary device is healthy");
  std::set<std::vector<std::string>> sets{{ids[0]}, ids};
  for (std::size_t i = 1; i < std::min(ids.size(), most_pairs); ++i) sets.insert({ids[0], ids[i]});
  for (const auto& set : sets) {
    const auto score = subject.affinity(set);
    if (const auto again = subject.affinity({set.rbegin(), set.rend()}); again != score) {
      faults.error("the set {} scores {}, and then in reverse order {}", quote(join(set)), score,
                   again);
    }
  }
  return "steady scores for " + counted(sets.size(), "set");
}

std::string Trial::concurrency(Faults& faults) {
  if (!description_.concurrent) throw Skipped("it takes one call at a time");
  constexpr int most_rounds = 30;
  auto& subject = backend();
  const auto ids = primary_ids();
  using Job = std::function<void(Faults&)>;
  const Job edit = [&](Faults& own) { compare_edits(subject, "beside other calls", own); };
  std::vector<Job> jobs{edit, edit, edit, [&](Faults&) { scan_of(subject); }};
  if (subject.offers("telemetry")) jobs.emplace_back([&](Faults&) { subject.telemetry({}); });
  if (subject.offers("labels")) jobs.emplace_back([&](Faults&) { subject.labels(); });
  if (subject.offers("affinity") && !ids.empty()) {
    jobs.emplace_back([&](Faults&) { subject.affinity(ids); });
  }
  // What fails even alone has been reported by its own check.
  std::erase_if(jobs, [&](const Job& job) {
    Faults alone;
    return refusal_of(subject, [&] { job(alone); }) || !alone.errors.empty();
  });
  const auto deadline = after(1s);
  const auto repeat = [&](const Job& job) {
    Faults own;
    for (int round = 0; round == 0 || (round < most_rounds && Clock::now() < deadline); ++round) {
      job(own);
    }
    return own;
  };
  std::vector<std::future<Faults>> runs;
  runs.reserve(jobs.size());
  for (const auto& job : jobs) runs.push_back(std::async(std::launch::async, repeat, job));
  for (auto& run : runs) {
    for (const auto& text : run.get().errors) faults.error("{}", text);
  }
  return "the same answers while calls overlap";
}

std::string Trial::devices_closed(Faults& faults) {
  if (scan_.devices.empty()) require_devices();
  std::error_code unknown;
  std::set<fs::path> nodes;
  for (const auto& path : node_paths()) {
    nodes.insert(fs::weakly_canonical(config_.host_root / fs::path(path).relative_path(), unknown));
  }
  const auto dev = fs::weakly_canonical(config_.host_root / "dev", unknown).string() + "/";
  const fs::path descriptors = fmt::format("/proc/{}/fd", backend().process().pid());
  for (const auto& number : list_directory(descriptors)) {
    struct stat status {};
    if (::stat((descriptors / number).c_str(), &status) != 0 || is_memory_device(status)) continue;
    const auto target = fs::read_symlink(descriptors / number, unknown);
    if (nodes.contains(target)) {
      faults.error("it keeps {} open, which it hands to containers", quote(target.native()));
    } else if (S_ISCHR(status.st_mode) ||
               (target.native().starts_with(dev) && !S_ISDIR(status.st_mode))) {
      faults.warn("it keeps {} open", quote(target.native()));
    }
  }
  return "between calls its process has no device open";
}

std::string Trial::close(Faults& /*faults*/) {
  auto& process = backend().process();
  process.stop();
  const auto [failure, signal] = process.exit();
  backend_.reset();
  if (!failure) return "its process ends cleanly";
  // From the host process's own timer, or else from ours.
  const bool hung = signal == SIGALRM || signal == SIGKILL;
  throw Error("its process {} in close", hung ? "hung" : *failure);
}

std::string Trial::read_only(Faults& faults) {
  for (const auto& [what, check] : written_) {
    faults.error("it created {}, during the check {}", what, check);
  }
  return "it left nothing in state_dir or in the empty host_root";
}

}  // namespace polydra::core
